-- Moves what releases 0.1.0 and 0.2.0 have left of a queue to today's stream, once their last worker is gone.
-- They do not know that stream, so none of their workers can take a job of this release.
local queue = request.queue
local old_stream, old_backlog = key('first_bus', 'jobs', queue), key('first_bus', 'backlog', queue)
if redis.call('EXISTS', old_stream) == 0 then return end
if redis.call('ZCOUNT', key('first_bus', 'leases', queue), '(' .. now_ms(), '+inf') > 0 then return end

for _, old in ipairs(redis.call('XRANGE', old_stream, '-', '+')) do
  local job = key('job', as_table(old[2]).job or '')
  if redis.call('HGET', job, 'entry') == old[1] then
    local entry = redis.call('XADD', key('jobs', queue), '*', unpack(old[2]))
    local size = redis.call('HGET', old_backlog, old[1]) or 1
    redis.call('HSET', job, 'entry', entry)
    redis.call('HDEL', job, 'owner') -- so an old worker that was only frozen can write no more
    redis.call('HSET', key('backlog', queue), entry, size)
    redis.call('HINCRBY', key('backlog', queue), 'bytes', size)
  end
end
redis.call('DEL', old_stream, old_backlog)
