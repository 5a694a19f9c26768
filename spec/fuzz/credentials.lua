-- Fuzzes a master's file of credentials. What `check` accepts at submission, `add` must extend at
-- launch, when it is too late to refuse.
local credentials = require("heddle.hadoop.credentials")
local refusal = require("heddle.util.refusal")

local function add_and_check(file, token)
  local extended = credentials.add(file, token)
  credentials.check(extended)
  return extended
end

return function(file)
  credentials.check(file)

  -- The input doubles as an identifier, so that lengths of every size get encoded.
  local token = { kind = "YARN_AM_RM_TOKEN", identifier = file, password = "secret", service = "" }
  local ok, extended = refusal.catch(add_and_check, file, token)
  assert(ok, ("check accepted what add cannot extend: %s"):format(extended))
  assert(extended:find(token.identifier .. "\6secret", 1, true), "the token was not added")
end
