-- Checks that a session is this user's, and notes that it is in use. A poll also empties its outbox.
local session, history, outbox, notes, latest = unpack(KEYS)
local id, user, use, life, session_prefix = unpack(ARGV)
local QUIET_SECONDS = 15

local owner, locales, base_url, seen, heard, abandoned = unpack(
  redis.call('HMGET', session, 'user', 'locales', 'base_url', 'seen', 'heard', 'abandoned'))
if owner ~= user then return nil end

local now = tonumber(redis.call('TIME')[1])
local is_active = use == 'act'
-- A tab polls every few seconds for hours, so most polls write nothing.
if is_active or now - tonumber(seen) >= QUIET_SECONDS / 3 then
  redis.call('HSET', session, 'seen', now)
  for _, part in ipairs({session, history, outbox, notes}) do redis.call('EXPIRE', part, life) end
  if use == 'poll' then
    -- The latest session has stopped polling, so its tab is closed, and this one is what the user can see.
    local other = redis.call('GET', latest)
    is_active = not other or now - tonumber(redis.call('HGET', session_prefix .. other, 'seen') or 0) > QUIET_SECONDS
  end
end
if is_active then redis.call('SET', latest, id, 'EX', life) end

local news = use == 'poll' and redis.call('LRANGE', outbox, 0, -1) or {}
if #news > 0 then redis.call('DEL', outbox) end
return {locales, base_url, heard, abandoned, news}
