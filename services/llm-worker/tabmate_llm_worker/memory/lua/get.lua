#!lua flags=no-writes
-- The id, time, record, vector and origin of each of these memories that exists.
local order, _, records, vectors, origins = unpack(KEYS)
local found = {}
for _, id in ipairs(ARGV) do
  local at, record = redis.call('ZSCORE', order, id), redis.call('HGET', records, id)
  if at and record then
    found[#found + 1] = {id, tonumber(at), record, redis.call('HGET', vectors, id) or '', redis.call('HGET', origins, id) or ''}
  end
end
return found
