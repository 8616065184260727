#!lua flags=allow-oom
-- Keeps some of a session's turns from the model, and puts other text in the place of some.
local session, history, withheld = unpack(KEYS)
local request = cjson.decode(ARGV[1])
if redis.call('EXISTS', session) == 0 then return end

local asked_in = redis.call('HGET', session, 'approval_asked_in')
for _, id in ipairs(request.ids) do
  redis.call('SADD', withheld, id)
  if id == asked_in then redis.call('HDEL', session, 'approval', 'approval_asked_in') end
end
redis.call('EXPIRE', withheld, request.life)
redis.call('HINCRBY', session, 'withholdings', 1)

local stored = redis.call('LRANGE', history, 0, -1)
local count, summarised = unpack(redis.call('HMGET', session, 'turns', 'summarised'))
local is_new = {}
for _, id in ipairs(request.ids) do is_new[id] = true end
for place, text in ipairs(stored) do
  local id = cjson.decode(text).id
  if request.rewritten[id] then redis.call('LSET', history, place - 1, request.rewritten[id]) end
  if is_new[id] and tonumber(count or 0) - #stored + place <= tonumber(summarised or 0) then
    request.drop_summary = true
  end
end
if request.drop_summary then redis.call('HDEL', session, 'summary', 'summarised') end

local unanswered = redis.call('HGET', session, 'unanswered')
local in_its_place = unanswered and request.rewritten[cjson.decode(unanswered).id]
if in_its_place then redis.call('HSET', session, 'unanswered', in_its_place) end
