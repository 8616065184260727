-- Runs a Commit's commands if its key still exists, and returns the first error. An error does not end the script,
-- which may also hold the events of other jobs.
local function apply_commit(commit)
  if redis.call('EXISTS', commit.if_exists) == 0 then return nil end
  local first_error = nil
  for _, command in ipairs(commit.commands) do
    local reply = redis.pcall(unpack(command))
    if not first_error and type(reply) == 'table' then first_error = reply.err end
  end
  return first_error
end
