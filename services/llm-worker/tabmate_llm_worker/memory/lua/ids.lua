#!lua flags=no-writes
-- How many memories there are, and the ids of those later than a time.
local order, after = KEYS[1], ARGV[1]
return {redis.call('ZCARD', order), redis.call('ZRANGEBYSCORE', order, '(' .. after, '+inf')}
