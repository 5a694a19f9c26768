--- The logs that nodes have aggregated to HDFS. They are read from there as the command's user.
local AggregatedLogs = require("heddle.hadoop.aggregated_logs")
local aggregation = require("heddle.config.aggregation")
local ids = require("heddle.util.ids")
local native = require("heddle.native")
local refusal = require("heddle.util.refusal")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

local C = native.C

--- One application's.
---@class heddle.HdfsLogs
---@field private config heddle.Config
---@field private fields table # Of a struct file_request.
---@field private folder string
local HdfsLogs = {}
HdfsLogs.__index = HdfsLogs

local BUCKETS = 10000

--- Returns nil if logs are not aggregated.
---@param client heddle.Client
---@param config heddle.Config
---@param app {id: string, user: string?} # Without a user, it is looked for among the reader's own.
---@return heddle.HdfsLogs?
function HdfsLogs.of(client, config, app)
  local settings = aggregation.read(config)
  if not settings then
    return nil
  end
  local reader, bucket = client:call("acls").user, ids.parse_app(app.id) % BUCKETS
  local fields = webhdfs.secured(config, { namenodes = settings.namenode })
  fields.user = not fields.negotiates and reader or nil
  local folder = ("%s/%s/%s/%04d/%s"):format(
    settings.root,
    app.user or reader,
    settings.bucket_folder,
    bucket,
    app.id
  )
  return setmetatable({ config = config, fields = fields, folder = folder }, HdfsLogs)
end

--- Returns nil if it is absent.
---@private
---@param operation integer
---@param path string
---@return file*?
function HdfsLogs:fetch(operation, path)
  self.fields.operation, self.fields.path = operation, path
  local name = os.tmpname()
  local file = assert(io.open(name, "rb"))
  local outcome = C.hdfs_save(native.new("struct file_request", self.fields), name, native.err)
  os.remove(name)
  if outcome ~= C.OUTCOME_DONE and outcome ~= C.OUTCOME_ABSENT then
    refusal.raise("%s", native.failure())
  end
  return outcome == C.OUTCOME_DONE and file or nil
end

--- The nodes that have finished with it. A NodeManager that aggregates at intervals adds the time.
---@return {name: string, host: string, port: integer}[]
function HdfsLogs:nodes()
  local listing, nodes = self:fetch(C.OPERATION_LIST, self.folder), {}
  for _, name in ipairs(text.split(listing and listing:read("*a") or "", "/")) do
    local host, port = name:match("^(.-)_(%d+)[_%d]*$")
    nodes[#nodes + 1] = host and { name = name, host = host, port = tonumber(port) } or nil
  end
  return nodes
end

---@param node {name: string}
---@return heddle.AggregatedLogs
function HdfsLogs:open(node)
  local file = self:fetch(C.OPERATION_DOWNLOAD, self.folder .. "/" .. node.name)
  return AggregatedLogs.read(refusal.check(file, "it has been deleted"))
end

return HdfsLogs
