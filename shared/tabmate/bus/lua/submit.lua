-- Admits a job, or says why not. ARGV[2] is the job and ARGV[3] its payload.
local id, queue, now = request.id, request.queue, now_ms()
local stream, backlog, running = key('jobs', queue), key('backlog', queue), key('running', request.user, queue)
local size = #ARGV[2] + #ARGV[3]

local function expire_no_sooner(name, seconds)
  if redis.call('TTL', name) < seconds then redis.call('EXPIRE', name, seconds) end
end

local ADMITTED_KEPT, ADMITTED_SECONDS = 500, 30 * 24 * 3600
local admitted = request.once and key('admitted', request.lane)
if admitted and redis.call('LPOS', admitted, id) then return {'repeated'} end

local last_lease = redis.call('ZRANGE', key('leases', queue), -1, -1, 'WITHSCORES')[2]
if not last_lease then return {'no_worker'} end
if tonumber(last_lease) < now then return {'no_worker', now - tonumber(last_lease)} end

local group = redis.pcall('XPENDING', stream, GROUP[queue])
local waiting = redis.call('XLEN', stream) - (group[1] or 0)
local bytes = tonumber(redis.call('HGET', backlog, 'bytes') or 0)
if waiting >= request.max_waiting or bytes + size > request.max_bytes then return {'backlog_full'} end

-- A user's share is as much as is still free, so that one user alone can fill about half, and others always get in.
local uploads, has_payload = key('uploads', request.user, queue), #ARGV[3] > 0
if has_payload then
  local own_jobs, own_bytes = 0, 0
  for _, other in ipairs(redis.call('SMEMBERS', uploads)) do
    local length = redis.call('STRLEN', key('payload', other))
    if length == 0 then
      redis.call('SREM', uploads, other)
    else
      own_jobs, own_bytes = own_jobs + 1, own_bytes + length
    end
  end
  if own_jobs >= request.max_waiting - waiting then return {'over_share'} end
  if own_bytes + size > request.max_bytes - bytes then return {'over_share'} end
end

local previous = request.lane ~= '' and redis.call('GET', key('lane', request.lane))
if request.cap > 0 then
  local replaced = previous and redis.call('ZSCORE', running, previous) and 1 or 0
  if redis.call('ZCOUNT', running, now, '+inf') - replaced >= request.cap then return {'over_cap'} end
end

local entry = redis.call('XADD', stream, '*', 'job', id, '__data__', ARGV[2])
local deadline, life = now + request.seconds * 1000, request.seconds + request.linger
redis.call('HSET', backlog, entry, size)
redis.call('HINCRBY', backlog, 'bytes', size)
redis.call('HSET', key('job', id), 'queue', queue, 'entry', entry, 'user', request.user, 'lane', request.lane,
  'deadline', deadline, 'linger', request.linger, 'channels', request.channel)
redis.call('EXPIRE', key('job', id), life)
if has_payload then
  redis.call('SET', key('payload', id), ARGV[3], 'EX', request.seconds)
  redis.call('SADD', uploads, id)
  expire_no_sooner(uploads, request.seconds)
end
if request.cap > 0 then
  redis.call('ZREMRANGEBYSCORE', running, 0, now)
  redis.call('ZADD', running, deadline, id)
  expire_no_sooner(running, request.seconds)
end
if admitted then
  redis.call('RPUSH', admitted, id)
  redis.call('LTRIM', admitted, -ADMITTED_KEPT, -1)
  redis.call('EXPIRE', admitted, ADMITTED_SECONDS)
end
if request.lane ~= '' then
  redis.call('SET', key('lane', request.lane), id, 'EX', life)
  -- One that never started passes on its own wait.
  local after = previous
  if previous and not stop(previous) then after = redis.call('HGET', key('job', previous), 'after') end
  if after then redis.call('HSET', key('job', id), 'after', after) end
  publish()
end
return {'accepted'}
