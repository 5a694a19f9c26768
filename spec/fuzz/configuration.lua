-- Fuzzes a configuration directory: the XML, variables, keys, the engine's settings and the queues.
-- An input is yarn-site.xml, and after a form feed part.xml, which the first may include.
-- The daemons' settings are left out, because they would look up the host names of the input.
local Config = require("heddle.config")
local engine_settings = require("heddle.config.engine_settings")
local files = require("heddle.util.files")
local keys = require("heddle.config.keys")
local read_queues = require("spec.fuzz.queues")
local refusal = require("heddle.util.refusal")

local scratch = ...

local function load_directory()
  local ok, result = refusal.catch(Config.load, scratch)
  if not ok then
    assert(result.message:find("^/.*: .*%S"), "no file or no cause is named in: " .. result.message)
    error(result)
  end
  return result
end

return function(input)
  local site, part = input:match("^([^\f]*)\f?(.*)$")
  files.write(scratch .. "/yarn-site.xml", site)
  files.write(scratch .. "/part.xml", part)

  local config, expanded = load_directory(), {}
  keys.check(config)
  for key in pairs(config.values) do
    expanded[key] = config:get(key)
  end
  read_queues(expanded, config.origins, engine_settings(config))
end
