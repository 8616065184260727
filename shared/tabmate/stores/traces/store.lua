-- Changes to a user's list of traces, newest first. Each entry names a report's key, which goes when the entry does.
-- KEYS: the list. ARGV: the action, the prefix of reports' keys, then the action's own arguments.
local index, reports = KEYS[1], ARGV[2]

local stored, entries = redis.call('LRANGE', index, 0, -1), {}
for position, text in ipairs(stored) do
  entries[position] = cjson.decode(text)
end

local function without(sessions, session)
  local others = {}
  for other in string.gmatch(sessions, '%S+') do
    if other ~= session then others[#others + 1] = other end
  end
  return table.concat(others, ' ')
end

-- The newest come first and only so many are kept, since a new session can be had for the asking.
local function with(sessions, session)
  return string.sub(session .. ' ' .. without(sessions, session), 1, 2000)
end

local function drop(position)
  redis.call('LREM', index, 1, stored[position])
  redis.call('DEL', reports .. entries[position].token)
end

-- The oldest trace of the route that has the most, so that a flood of health checks pushes out only its own kind.
local function least_missed()
  local counts, most, chosen = {}, 0, nil
  for position, entry in ipairs(entries) do
    counts[entry.route] = (counts[entry.route] or 0) + 1
    if counts[entry.route] >= most then most, chosen = counts[entry.route], position end
  end
  return chosen
end

local function keep(entry, seconds)
  redis.call('EXPIRE', reports .. entry.token, seconds)
  if redis.call('TTL', index) < tonumber(seconds) then redis.call('EXPIRE', index, seconds) end
end

local actions = {}

function actions.save(text, summary, report, cap, seconds, unclaimed_seconds)
  local new, room = cjson.decode(text), #entries < tonumber(cap)
  for position, entry in ipairs(entries) do
    if entry.key == new.key then
      room, new.token, new.sessions = true, entry.token, with(entry.sessions, new.sessions)
      redis.call('LREM', index, 1, stored[position])
    elseif entry.saved_at <= new.saved_at - tonumber(seconds) then
      room = true
      drop(position)
    end
  end
  if not room then drop(least_missed()) end
  redis.call('LPUSH', index, cjson.encode(new))
  redis.call('HSET', reports .. new.token, 'summary', summary, 'report', report)
  keep(new, string.find(new.sessions, '%S') and seconds or unclaimed_seconds)
  return { new.token }
end

function actions.adopt(session, since, seconds)
  local adopted = {}
  for position, entry in ipairs(entries) do
    if entry.adoptable and entry.saved_at >= tonumber(since) then
      entry.sessions = with(entry.sessions, session)
      adopted[#adopted + 1] = cjson.encode(entry)
      redis.call('LSET', index, position - 1, adopted[#adopted])
      keep(entry, seconds)
    end
  end
  return adopted
end

function actions.leave(session)
  for position = #entries, 1, -1 do
    local entry = entries[position]
    local others = without(entry.sessions, session)
    if others ~= without(entry.sessions, nil) then
      entry.sessions = others
      if others == '' then drop(position) else redis.call('LSET', index, position - 1, cjson.encode(entry)) end
    end
  end
  return {}
end

return actions[ARGV[1]](unpack(ARGV, 3))
