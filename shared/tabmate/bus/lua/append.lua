-- Writes what many jobs have to say, and publishes it. Safe to repeat.
-- Returns only what a job must hear: that it is lost or stopped, or that Redis lacks some of what it sent before.
local outcomes = {}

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

  local events = redis.call('LLEN', key('log', id))
  local checkpoints = run.checkpoints and redis.call('LLEN', key('checkpoints', id))
  if events < run.stored_events or (checkpoints and checkpoints < run.stored_checkpoints) then return 'gap' end
  append(id, channels, run.events, events - run.stored_events + 1)
  if checkpoints then
    for i = checkpoints - run.stored_checkpoints + 1, #run.checkpoints do
      redis.call('RPUSH', key('checkpoints', id), run.checkpoints[i])
      redis.call('PEXPIRE', key('checkpoints', id), redis.call('PTTL', hash))
    end
  end

  if run.ending then
    local job = read_job(id)
    local failure = run.ending.commit and apply_commit(run.ending.commit)
    if run.ending.dead_letter then add_dead_letter(job.queue, id, job.user, run.ending.dead_letter) end
    finish(id, job)
    if failure then return 'commit_failed', failure end
  elseif stopped then
    return 'stopped'
  end
end

for index, run in ipairs(request.runs) do
  local outcome, failure = write(run)
  if outcome then table.insert(outcomes, {index - 1, outcome, failure}) end
end
publish()
return outcomes
