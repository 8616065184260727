-- Gives a session's pending approval to the first job that asks for it, as often as that job asks, and to no other.
local session, answer, job, now = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local pending, asked_in, taken_by = unpack(
  redis.call('HMGET', session, 'approval', 'approval_asked_in', 'approval_taken_by'))
if asked_in ~= answer or (taken_by and taken_by ~= job) then return nil end
if not taken_by then redis.call('HSET', session, 'approval_taken_by', job, 'approval_taken_at', now) end
return {pending, redis.call('HGET', session, 'approval_taken_at')}
