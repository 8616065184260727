#!lua flags=allow-oom
-- Checks that each session is its user's, and notes that it is in use. A poll also empties its outbox.
-- It works on a full Redis, where a user must still be able to open a session and delete it.
local request = cjson.decode(ARGV[1])
local KEY, use, life = request.keys, request.use, request.life
local QUIET_SECONDS = 15
local SIDEBAR_LOADS_SECONDS = 1.5

local seconds, microseconds = unpack(redis.call('TIME'))
local now = tonumber(seconds)

local function use_session(id, user)
  local session, latest = KEY.session:format(id), KEY.latest:format(user)
  local owner, locales, base_url, seen, heard, abandoned = unpack(
    redis.call('HMGET', session, 'user', 'locales', 'base_url', 'seen', 'heard', 'abandoned'))
  if owner ~= user then return false end

  local is_active = use == 'act'
  -- A tab polls every few seconds for hours, so most polls write nothing.
  if is_active or now - tonumber(seen) >= QUIET_SECONDS / 3 then
    local index = KEY.index:format(user)
    redis.call('HSET', session, 'seen', now)
    redis.call('ZADD', index, string.format('%d.%06d', seconds, microseconds), id)
    redis.call('EXPIRE', index, life)
    for _, part in ipairs(KEY.parts) do redis.call('EXPIRE', part:format(id), life) end
    if use == 'poll' then
      -- If the latest session has stopped polling, its tab is closed, and this one is what the user can see.
      local other = redis.call('GET', latest)
      local other_seen = other and redis.call('HGET', KEY.session:format(other), 'seen')
      is_active = not other_seen or now - tonumber(other_seen) > QUIET_SECONDS
    end
  end
  if is_active then redis.call('SET', latest, id, 'EX', life) end

  local outbox = KEY.outbox:format(id)
  local news = use == 'poll' and redis.call('LRANGE', outbox, 0, -1) or {}
  if #news > 0 then
    -- The extension drops what comes while its sidebar loads in a new page, and a problem is said only once.
    local page_at = tonumber(redis.call('HGET', KEY.tab:format(id), 'page_at') or 0)
    if now + microseconds / 1e6 < page_at + SIDEBAR_LOADS_SECONDS then news = {} else redis.call('DEL', outbox) end
  end
  return {locales, base_url, heard, abandoned, news}
end

local replies = {}
for n, claim in ipairs(request.sessions) do replies[n] = use_session(unpack(claim)) end
return replies
