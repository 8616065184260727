-- Append a user's new memories, all or none. Returns the time of each, or nothing when facts would pass a bound.
local order, exchanges, records, vectors, origins, sizes = unpack(KEYS)
local max_count, low_count = tonumber(ARGV[1]), tonumber(ARGV[2])
local max_bytes, low_bytes = tonumber(ARGV[3]), tonumber(ARGV[4])
local retention = ARGV[5]
local FIRST, FIELDS = 6, 5 -- then the id, kind, record, vector and origin of each

local count = redis.call('ZCARD', order)
local counted, bytes, fact_bytes = unpack(redis.call('HMGET', sizes, 'count', 'bytes', 'fact_bytes'))
bytes, fact_bytes = tonumber(bytes), tonumber(fact_bytes)
-- A deletion drops the sizes, and release 0.1.0 writes without them.
if tonumber(counted) ~= count then
  bytes, fact_bytes = 0, 0
  for _, id in ipairs(redis.call('ZRANGE', order, 0, -1)) do
    local size = redis.call('HSTRLEN', records, id)
    bytes = bytes + size
    if not redis.call('ZSCORE', exchanges, id) then fact_bytes = fact_bytes + size end
  end
end

local facts, has_new_facts = count - redis.call('ZCARD', exchanges), false
for i = FIRST, #ARGV, FIELDS do
  if ARGV[i + 1] == 'fact' and not redis.call('ZSCORE', order, ARGV[i]) then
    facts, fact_bytes, has_new_facts = facts + 1, fact_bytes + #ARGV[i + 2], true
  end
end
if has_new_facts and (facts > max_count or fact_bytes > max_bytes) then return false end

-- Whoever stored more before there was a bound keeps that much.
if bytes > max_bytes then max_bytes, low_bytes = bytes, bytes end

local now = redis.call('TIME')
local last = math.max(now[1] * 1e6 + now[2], tonumber(redis.call('ZRANGE', order, -1, -1, 'WITHSCORES')[2] or 0))
local times = {}
for i = FIRST, #ARGV, FIELDS do
  local id, kind, record, vector, origin = unpack(ARGV, i, i + FIELDS - 1)
  local at = tonumber(redis.call('ZSCORE', order, id))
  if not at then
    last = last + 1
    at = last
    count, bytes = count + 1, bytes + #record
    redis.call('ZADD', order, at, id)
    if kind == 'exchange' then redis.call('ZADD', exchanges, at, id) end
    redis.call('HSET', records, id, record)
    redis.call('HSET', vectors, id, vector) -- even if empty, so that the hash exists and gets its expiry below
    if origin ~= '' then redis.call('HSET', origins, id, origin) end
  end
  times[#times + 1] = at
end

local keep_count = count > max_count and low_count or count
local keep_bytes = bytes > max_bytes and low_bytes or bytes
while count > keep_count or bytes > keep_bytes do
  local oldest = redis.call('ZPOPMIN', exchanges)[1]
  if not oldest then break end
  count, bytes = count - 1, bytes - redis.call('HSTRLEN', records, oldest)
  redis.call('ZREM', order, oldest)
  for _, hash in ipairs({records, vectors, origins}) do redis.call('HDEL', hash, oldest) end
end

redis.call('HSET', sizes, 'count', count, 'bytes', bytes, 'fact_bytes', fact_bytes)
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, retention) end
return times
