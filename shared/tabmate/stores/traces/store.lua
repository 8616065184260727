-- Stored traces. Each has a record, and a report under the token that its links hold. A record's fields are
--   token, entry, group
--   in:<list>            it is in that list, of a scope or a session; the value is its role there
--   hold:<list>|<why>    until when it is needed: as one of the list's recent traces, as an example, or for a link
-- A report's are summary, report, page: the token of the page's action that made the request and its own trace's id,
-- and share: the secret of its shared link.
-- A trace lives as long as its longest hold. ARGV[1] is the request as JSON, and the rest are summaries and reports.
local request = cjson.decode(ARGV[1])
local prefix = request.prefixes
local now = tonumber(redis.call('TIME')[1])

local function record_key(id) return prefix.record .. id end
local function report_key(token) return prefix.report .. token end
local function list_key(list) return prefix.list .. list end
local function recent_key(list) return prefix.list .. list .. ':recent' end

local function fields_of(id)
  local flat, fields = redis.call('HGETALL', record_key(id)), {}
  for at = 1, #flat, 2 do fields[flat[at]] = flat[at + 1] end
  return fields
end

local function unlist(id, list)
  redis.call('ZREM', list_key(list), id)
  redis.call('ZREM', recent_key(list), id)
end

local function erase(id, fields)
  for name in pairs(fields) do
    if name:sub(1, 3) == 'in:' then unlist(id, name:sub(4)) end
  end
  redis.call('DEL', record_key(id), report_key(fields.token))
end

-- Sets a trace's expiry from its holds, after they have changed.
local function apply_holds(id)
  local fields, longest = fields_of(id), 0
  if not fields.token then return end
  for name, value in pairs(fields) do
    if name:sub(1, 5) == 'hold:' then longest = math.max(longest, tonumber(value)) end
  end
  if longest <= now then return erase(id, fields) end
  redis.call('EXPIREAT', record_key(id), longest)
  redis.call('EXPIREAT', report_key(fields.token), longest)
end

-- The oldest of the largest group go first, so that a flood of health checks pushes out only its own kind.
-- A tenth of the room is freed at once, since this reads every record.
local function trim(list, most)
  if redis.call('ZCARD', recent_key(list)) <= most then return end
  local ranked, group_sizes = {}, {}
  for age, id in ipairs(redis.call('ZREVRANGE', recent_key(list), 0, -1)) do
    local group = redis.call('HGET', record_key(id), 'group') or 'expired'
    group_sizes[group] = (group_sizes[group] or 0) + 1
    local rank = group == 'expired' and math.huge or group_sizes[group]
    if group:sub(1, 7) == 'healthy' then rank = rank + 0.5 end
    ranked[age] = {id = id, rank = rank, age = age}
  end
  table.sort(ranked, function(a, b) return a.rank < b.rank or (a.rank == b.rank and a.age < b.age) end)
  for at = math.floor(most * 0.9) + 1, #ranked do
    local id = ranked[at].id
    redis.call('ZREM', recent_key(list), id)
    redis.call('HDEL', record_key(id), 'hold:' .. list .. '|recent')
    apply_holds(id)
  end
end

-- A trace that expires cannot take itself out of its lists, so each write looks for a few.
local function sweep(list)
  for _, id in ipairs(redis.call('ZRANDMEMBER', list_key(list), 10)) do
    if redis.call('EXISTS', record_key(id)) == 0 then unlist(id, list) end
  end
end

local actions = {}

function actions.write()
  local changed = {}
  for _, trace in ipairs(request.traces) do
    local record = record_key(trace.record)
    if trace.contents > 0 then
      redis.call('HSETNX', record, 'token', trace.token)
      redis.call('HSET', record, 'entry', trace.entry, 'group', trace.group)
      local report = report_key(redis.call('HGET', record, 'token'))
      redis.call('HSET', report, 'summary', ARGV[trace.contents], 'report', ARGV[trace.contents + 1])
    end
    if redis.call('EXISTS', record) == 1 then
      changed[trace.record] = true
      for list in pairs(request.lists) do
        redis.call('HSET', record, 'in:' .. list, trace.role, 'hold:' .. list .. '|recent', now + request.seconds)
        redis.call('ZADD', list_key(list), trace.position, trace.record)
        redis.call('ZADD', recent_key(list), trace.position, trace.record)
      end
    end
  end
  for _, hold in ipairs(request.holds) do
    -- Its user may have deleted it from that list.
    if redis.call('HEXISTS', record_key(hold.record), 'in:' .. hold.list) == 1 then
      changed[hold.record] = true
      local field = 'hold:' .. hold.list .. '|' .. hold.why
      if hold.seconds > 0 then
        redis.call('HSET', record_key(hold.record), field, now + hold.seconds)
      else
        redis.call('HDEL', record_key(hold.record), field)
      end
    end
  end
  for id in pairs(changed) do apply_holds(id) end
  for list, most in pairs(request.lists) do
    trim(list, most)
    sweep(list)
    redis.call('EXPIRE', list_key(list), request.list_seconds)
    redis.call('EXPIRE', recent_key(list), request.seconds)
  end
end

-- Returns a row for each of these records that is in the list, or for each of the list's that contains a text.
-- With a token, only that trace's.
function actions.read()
  local rows = {}
  for _, id in ipairs(request.records or redis.call('ZREVRANGE', list_key(request.list), 0, -1)) do
    if #rows == request.limit then break end
    local token, entry, role = unpack(redis.call('HMGET', record_key(id), 'token', 'entry', 'in:' .. request.list))
    if role and token == (request.token or token) and entry:find(request.containing, 1, true) then
      rows[#rows + 1] = {id, token, entry, redis.call('ZSCORE', list_key(request.list), id) or '0', role}
    end
  end
  return rows
end

-- Returns the secret of a report's shared link. A report that has expired is not made again, as it would never expire.
function actions.share()
  local report = report_key(request.token)
  if redis.call('EXISTS', report) == 0 then return nil end
  redis.call('HSETNX', report, 'share', request.secret)
  return redis.call('HGET', report, 'share')
end

function actions.show_within()
  for token, page in pairs(request.pages) do
    if redis.call('EXISTS', report_key(token)) == 1 then redis.call('HSETNX', report_key(token), 'page', page) end
  end
end

-- Takes traces out of some lists. One that another list still holds gets a new token, which ends its links.
function actions.remove()
  local function is_left(list)
    for _, start in ipairs(request.leaving) do
      if list:sub(1, #start) == start then return true end
    end
  end

  for id, new_token in pairs(request.records) do
    local fields = fields_of(id)
    for name in pairs(fields) do
      local list = name:match('^in:(.*)') or name:match('^hold:(.*)|')
      if list and is_left(list .. '|') then
        redis.call('HDEL', record_key(id), name)
        unlist(id, list)
      end
    end
    if fields.token and redis.call('EXISTS', report_key(fields.token)) == 1 then
      redis.call('HDEL', report_key(fields.token), 'share')
      redis.call('RENAME', report_key(fields.token), report_key(new_token))
      redis.call('HSET', record_key(id), 'token', new_token)
    end
    apply_holds(id)
  end
end

return actions[request.action]()
