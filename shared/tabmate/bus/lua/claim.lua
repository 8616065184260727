-- Begins an attempt at a stream entry, and returns all that earlier attempts left.
local queue, entry, id = request.queue, request.entry, request.id

-- A worker that was frozen may hold an entry that has since gone to another.
if #redis.call('XPENDING', key('jobs', queue), GROUP[queue], entry, entry, 1, request.worker) == 0 then return nil end

local job = read_job(id)
if not job or job.ended or job.entry ~= entry then
  remove_entry(queue, entry)
  if not job then add_dead_letter(queue, id, '', 'No caller is known: the job has expired, or a gateway did not submit it.') end
  return nil
end
if job.owner and job.owner ~= request.worker then
  -- Redis forgot that it had delivered this entry, and the worker that runs it has spoken up since.
  redis.call('XCLAIM', key('jobs', queue), GROUP[queue], job.owner, 0, entry, 'JUSTID')
  return nil
end

redis.call('HSET', key('job', id), 'owner', request.worker)
return {
  redis.call('HINCRBY', key('job', id), 'attempt', 1),
  tonumber(job.orphaned or 0),
  job.deadline - now_ms(),
  job.stop and 1 or 0,
  job.after or '',
  redis.call('LRANGE', key('log', id), 0, -1),
  redis.call('LRANGE', key('checkpoints', id), 0, -1),
}
