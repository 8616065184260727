-- Renews a worker's lease, says which of its jobs are stopped or lost, and gives it the jobs of dead workers.
local queue, me, rules, now = request.queue, request.worker, request.rules, now_ms()
local stream, group, leases = key('jobs', queue), GROUP[queue], key('leases', queue)
-- A consumer with no lease, so anyone takes its entries. It is never deleted, which would delete those just given to it.
local NOBODY = 'nobody'

local function lease_end(worker)
  return tonumber(redis.call('ZSCORE', leases, worker) or 0)
end

-- After a pause, which may have been Redis's own, the other leases have run out through no fault of their workers.
local on_time = lease_end(me) - now > rules.lease_ms / 2
local room = on_time and request.room or 0
redis.call('ZADD', leases, now + rules.lease_ms, me)
redis.call('ZREMRANGEBYSCORE', leases, 0, now - 60000)
redis.call('EXPIRE', leases, 3600)
-- At 0, so that it sees the jobs that came before it.
if redis.call('EXISTS', stream) == 0 or #redis.call('XINFO', 'GROUPS', stream) == 0 then
  redis.call('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')
end

local interruptions = {}
for id, my_attempt in pairs(request.attempts) do
  local exists, owner, attempt, stopped = unpack(redis.call('HMGET', key('job', id), 'queue', 'owner', 'attempt', 'stop'))
  attempt = tonumber(attempt or 0)
  if not exists or attempt > my_attempt or (attempt == my_attempt and owner ~= me) then
    table.insert(interruptions, {id, 'lost'})
  elseif stopped then
    table.insert(interruptions, {id, 'stopped'})
  end
end

local held = {}
for _, entry in ipairs(request.entries) do held[entry] = true end

local consumers, all_pending = {}, 0
for index, flat in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
  consumers[index] = as_table(flat)
  all_pending = all_pending + consumers[index].pending
end
local living = redis.call('ZCOUNT', leases, '(' .. now, '+inf')
local share = math.ceil(all_pending / living) - #request.entries

-- Calls `act` for each of a consumer's entries that this worker does not hold, having fenced off the job's owner.
local function disown(consumer, idle_ms, act)
  for _, pending in ipairs(redis.call('XPENDING', stream, group, 'IDLE', idle_ms, '-', '+', consumer.pending, consumer.name)) do
    local entry = pending[1]
    if not held[entry] then
      local found = redis.call('XRANGE', stream, entry, entry)[1]
      if found then
        local fields = as_table(found[2])
        fields.job = fields.job or ''
        local had_owner = redis.call('HDEL', key('job', fields.job), 'owner') == 1
        act(entry, fields, had_owner)
      else
        remove_entry(queue, entry)
      end
    end
  end
end

-- Without an owner the job was handed over or never begun, and its worker's end is not held against it.
local function count_death(id, had_owner)
  if had_owner then return redis.call('HINCRBY', key('job', id), 'orphaned', 1) end
  return tonumber(redis.call('HGET', key('job', id), 'orphaned') or 0)
end

local adopted, may_take_suspect = {}, request.may_take_suspect

local function adopt_from(consumer, most)
  disown(consumer, 0, function(entry, fields, had_owner)
    local deaths = count_death(fields.job, had_owner)
    local is_suspect = deaths >= rules.suspect_from and deaths < rules.dead_from
    if #adopted >= most or (is_suspect and not may_take_suspect) then return end
    if is_suspect then may_take_suspect = false end
    redis.call('XCLAIM', stream, group, me, 0, entry, 'JUSTID')
    table.insert(adopted, {entry, fields.job, fields.__data__ or '', is_suspect and 1 or 0})
  end)
end

for _, consumer in ipairs(consumers) do
  local lapsed_ms = now - lease_end(consumer.name)
  if consumer.name == me and consumer.pending > #request.entries then
    -- Mine, yet not running: the reply that brought it was lost, Redis failed under it, or forgot that it had ended.
    disown(consumer, rules.stray_ms, function(entry)
      redis.call('XCLAIM', stream, group, NOBODY, 0, entry, 'JUSTID')
    end)
  elseif lapsed_ms >= 0 and room > 0 then
    if consumer.pending > 0 then
      -- Each worker first takes only its share, so that a death does not double the load of one.
      adopt_from(consumer, lapsed_ms < rules.sharing_ms and math.min(room, share) or room)
    elseif consumer.name ~= NOBODY then
      redis.call('XGROUP', 'DELCONSUMER', stream, group, consumer.name)
    end
  end
end
return {on_time and 1 or 0, interruptions, adopted}
