-- Traces whose spans are still coming in. Each is a hash of parcels, and has a place in a sorted set that says when it
-- will be due. Once analysed it moves to a second set, and is kept a little longer for late spans.
-- KEYS: the two sets, and the first as releases 0.1.0 and 0.2.0 name it.
-- ARGV: the action, the limits as JSON, then the action's own arguments.
local due, analysed, old_due = KEYS[1], KEYS[2], KEYS[3]
local limits = cjson.decode(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local actions = {}

-- Exceptions wait a while for their spans, and make a trace due only if it has some. Returns the bytes that were added.
local function add_logged(trace, name, parcel)
  if redis.call('HEXISTS', trace, name) == 1 or redis.call('HINCRBY', trace, 'exceptions', 1) > limits.max_logged then
    return 0
  end
  redis.call('HSET', trace, name, parcel)
  local spans, rooted = unpack(redis.call('HMGET', trace, 'spans', 'root'))
  redis.call('EXPIRE', trace, spans and limits.waiting_seconds or limits.late_seconds)
  if spans then redis.call('ZADD', due, now + (rooted and limits.quiet_ms or limits.rootless_ms), trace) end
  return #parcel + limits.key_bytes
end

-- There are seven arguments for each parcel. Returns the number of spans turned away, or -1 for them all.
function actions.add()
  local spent, turned_away, bytes = ARGV[3], 0, 0
  if tonumber(redis.call('GET', spent) or 0) >= limits.bytes_per_minute then return -1 end
  local logs_exceptions = spent .. ':logs'
  for at = 4, #ARGV, 7 do
    local trace, name, parcel, count, has_root, says_whole, lacks_exception = unpack(ARGV, at, at + 6)
    if count == '0' then
      bytes = bytes + add_logged(trace, name, parcel)
      redis.call('SET', logs_exceptions, 1, 'EX', limits.waiting_seconds)
    elseif redis.call('HEXISTS', trace, name) == 0 then -- an exporter that did not hear the reply sends it again
      local spans, rooted, whole = unpack(redis.call('HMGET', trace, 'spans', 'root', 'whole'))
      spans = tonumber(spans or 0) + count
      if spans > limits.max_spans then
        turned_away = turned_away + count
      else
        redis.call('HSET', trace, name, parcel, 'spans', spans)
        if has_root == '1' then rooted = redis.call('HSET', trace, 'root', 1) end
        redis.call('EXPIRE', trace, limits.waiting_seconds)
        if says_whole ~= '0' then
          whole = says_whole
          redis.call('HSET', trace, 'whole', whole)
        end
        local wait = rooted and limits.quiet_ms or limits.rootless_ms
        -- With more spans than its root said, something is at work that the probe did not see.
        if spans == tonumber(whole) then wait = 0 end
        -- Analysed without its exception, a failure would be told twice, as two problems.
        if lacks_exception == '1' and redis.call('EXISTS', logs_exceptions) == 1
          and redis.call('HEXISTS', trace, 'exceptions') == 0 then
          wait = math.max(wait, limits.logged_ms)
        end
        redis.call('ZADD', due, now + wait, trace)
        bytes = bytes + #parcel + limits.key_bytes
      end
    end
  end
  redis.call('INCRBY', spent, bytes)
  redis.call('EXPIRE', spent, 60, 'NX')
  redis.call('EXPIRE', due, 2 * limits.waiting_seconds)
  return turned_away
end

-- A claim only puts a trace off, so that it falls due again if its worker dies. One that has been claimed before is
-- taken alone, since it may be what killed the worker. Returns the new time, each trace with its fields, and how
-- many others there are.
function actions.claim()
  if redis.call('EXISTS', old_due) == 1 then
    redis.call('ZUNIONSTORE', due, 2, due, old_due, 'AGGREGATE', 'MAX')
    redis.call('EXPIRE', due, 2 * limits.waiting_seconds)
    redis.call('DEL', old_due)
  end
  local claimed, total, till = {}, 0, now + limits.claim_ms
  for _, trace in ipairs(redis.call('ZRANGEBYSCORE', due, 0, now, 'LIMIT', 0, limits.traces_per_claim)) do
    local spans, claims = unpack(redis.call('HMGET', trace, 'spans', 'claims'))
    local is_suspect = tonumber(claims or 0) >= 2
    total = total + tonumber(spans or 0)
    if #claimed > 0 and (is_suspect or total > limits.spans_per_claim) then break end
    if spans then redis.call('HINCRBY', trace, 'claims', 1) end
    redis.call('ZADD', due, till, trace)
    claimed[#claimed + 1] = {trace, redis.call('HGETALL', trace)}
    if is_suspect then break end
  end
  return {till, claimed, redis.call('ZCARD', due) - #claimed}
end

-- A trace that has had another parcel since it was claimed has another time, and stays due.
function actions.release()
  for at = 4, #ARGV do
    local trace = ARGV[at]
    redis.call('HDEL', trace, 'claims')
    if tonumber(redis.call('ZSCORE', due, trace)) == tonumber(ARGV[3]) then
      redis.call('ZREM', due, trace)
      redis.call('ZADD', analysed, now, trace)
      redis.call('EXPIRE', trace, limits.late_seconds)
    end
  end
  for _, trace in ipairs(redis.call('ZRANGE', analysed, 0, -limits.late_traces - 1)) do
    redis.call('ZREM', analysed, trace)
    if not redis.call('ZSCORE', due, trace) then redis.call('DEL', trace) end
  end
  redis.call('EXPIRE', analysed, limits.late_seconds)
end

return actions[ARGV[1]]()
