-- Writes what many jobs have to say, and publishes it. Safe to repeat.
-- Returns only what a job must hear: that it is lost or stopped, or that Redis lacks some of what it sent before.
local verdicts = {}

local function write(run)
  local id, hash = run.id, key('job', run.id)
  local owner, attempt, channels, stopped, ended = unpack(
    redis.call('HMGET', hash, 'owner', 'attempt', 'channels', 'stop', 'ended'))
  if not channels then return 'lost' end
  if tonumber(attempt or 0) < run.attempt and not ended then
    -- Redis lost the claim itself, and nobody has made another.
    redis.call('HSET', hash, 'owner', request.worker, 'attempt', run.attempt)
  elseif owner ~= request.worker or tonumber(attempt) ~= run.attempt then
    return 'lost'
  end
  if ended then return nil end

  local length = redis.call('LLEN', key('log', id))
  local kept = run.checkpoints and redis.call('LLEN', key('checkpoints', id))
  if length < run.after or (kept and kept < run.kept) then return 'gap' end
  append(id, channels, run.events, length - run.after + 1)
  if kept then
    for i = kept - run.kept + 1, #run.checkpoints do
      redis.call('RPUSH', key('checkpoints', id), run.checkpoints[i])
      redis.call('PEXPIRE', key('checkpoints', id), redis.call('PTTL', hash))
    end
  end

  if run.ending then
    local job = read_job(id)
    local refusal = run.ending.commit and apply_commit(run.ending.commit)
    if run.ending.dead then bury(job.queue, id, job.user, run.ending.dead) end
    finish(id, job)
    return refusal
  end
  return stopped and 'stopped' or nil
end

for index, run in ipairs(request.runs) do
  local verdict = write(run)
  if verdict then table.insert(verdicts, {index - 1, verdict}) end
end
publish()
return verdicts
