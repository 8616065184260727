-- Stores a summary, unless the session is gone, or turns were withheld while the summary was being written.
local user, withholdings = unpack(redis.call('HMGET', KEYS[1], 'user', 'withholdings'))
if user and (withholdings or '0') == ARGV[1] then redis.call('HSET', KEYS[1], 'summary', ARGV[2], 'summarised', ARGV[3]) end
