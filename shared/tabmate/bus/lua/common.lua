-- Goes in front of each script. The first argument is always one JSON value.
--
-- A job's hash holds: queue, entry, user, lane, after, deadline, linger and channels, from its submission;
-- owner and attempt, from its claim; orphaned, stop and ended, when that happens.
local request = cjson.decode(ARGV[1])

local function key(name, ...)
  return string.format(KEY[name], ...)
end

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function as_table(flat)
  local fields = {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function read_job(id)
  local flat = redis.call('HGETALL', key('job', id))
  return #flat > 0 and as_table(flat) or nil
end

-- Events go out in one message for each gateway, as lines of "job number event".
local unpublished = {}

local function append(id, channels, events, from)
  local log, number = key('log', id), 0
  for i = from, #events do
    number = redis.call('RPUSH', log, events[i])
    if number == 1 then redis.call('PEXPIRE', log, redis.call('PTTL', key('job', id))) end
    for channel in string.gmatch(channels, '%S+') do
      unpublished[channel] = unpublished[channel] or {}
      table.insert(unpublished[channel], id .. ' ' .. number .. ' ' .. events[i])
    end
  end
end

local function publish()
  for channel, lines in pairs(unpublished) do redis.call('PUBLISH', channel, table.concat(lines, '\n')) end
end

local function remove_entry(queue, entry)
  redis.call('XACK', key('jobs', queue), GROUP[queue], entry)
  redis.call('XDEL', key('jobs', queue), entry)
  local backlog = key('backlog', queue)
  local size = redis.call('HGET', backlog, entry)
  if size then
    redis.call('HDEL', backlog, entry)
    redis.call('HINCRBY', backlog, 'bytes', '-' .. size)
  end
end

-- Only the log stays, for a reader that is behind.
local function finish(id, job)
  remove_entry(job.queue, job.entry)
  redis.call('ZREM', key('running', job.user, job.queue), id)
  redis.call('DEL', key('payload', id), key('checkpoints', id))
  redis.call('HSET', key('job', id), 'ended', 1)
  redis.call('EXPIRE', key('job', id), job.linger)
  redis.call('EXPIRE', key('log', id), job.linger)
end

-- A dead letter says which job and why. What the user sent is not kept.
local function add_dead_letter(queue, id, user, reason)
  redis.call('XADD', KEY.dead_letters, 'MAXLEN', 1000, '*',
    'version', 1, 'queue', queue, 'job', id, 'user', user, 'reason', reason)
end

-- Returns whether the job is still running, in which case its worker will end it.
local function stop(id)
  local job = read_job(id)
  if not job or job.ended then return false end
  if job.attempt then
    redis.call('HSET', key('job', id), 'stop', 1)
    return true
  end
  append(id, job.channels, {'{"type":"end","reason":"stopped"}'}, 1)
  finish(id, job)
  return false
end
