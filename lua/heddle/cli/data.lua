--- `heddle data`.
local arguments = require("heddle.cli.arguments")
local base64 = require("heddle.util.base64")
local Client = require("heddle.cli.client")
local Feeds = require("heddle.scheduler.policies.feeds")
local files = require("heddle.util.files")
local json = require("heddle.util.json")
local output = require("heddle.cli.output")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")

local MOST_BYTES = Feeds.MAX_MB * 2 ^ 20

local describe_list = output.table({ "NAME", "BYTES", "SET BY", "AT" }, function(feed)
  return { feed.name, feed.bytes, feed.by, text.timestamp(feed.time / 1000) }
end)

---@type heddle.Command
local function list(options, config)
  output.report(options, Client.connect(config):call("data"), describe_list)
end

---@type heddle.Command
local function set(options, config)
  local path = options.file
  local source = path == "-" and (io.stdin:read(MOST_BYTES + 1) or "")
    or files.read(path, Feeds.MAX_MB)
  refusal.check(#source <= MOST_BYTES, ("standard input is larger than %d MB"):format(Feeds.MAX_MB))
  local _, problem = json.decode(source)
  if problem then
    refusal.raise("%s:%s: %s", path, problem:match("line (%d+)") or 1, problem)
  end
  local request = { name = options.name, content = base64.encode(source) }
  output.report(options, Client.connect(config):call("set-data", request), function(reply)
    return reply.name .. " is set"
  end)
end

---@type heddle.Command
local function unset(options, config)
  local reply = Client.connect(config):call("unset-data", { name = options.name })
  output.report(options, reply, function()
    return reply.name .. " is unset"
  end)
end

---@param parser table
---@param commands table<string, heddle.Command>
return function(parser, commands)
  local data = arguments.family(parser, "data", "Give scripts data, without a reload.")
  data:command("list", "List what has been set.")
  local setting = data:command("set", "Replace what heddle.data(NAME) returns.")
  setting:argument("name")
  setting:argument("file", "JSON; - is standard input.")
  data:command("unset", "Undo set, so that any data/NAME.json counts again."):argument("name")
  commands.data, commands["data list"] = list, list
  commands["data set"], commands["data unset"] = set, unset
end
