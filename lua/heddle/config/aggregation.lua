--- Where applications' logs are in HDFS, as Hadoop's LogAggregationTFileController has them.
local keys = require("heddle.config.keys")
local text = require("heddle.util.text")
local webhdfs = require("heddle.config.webhdfs")

---@class heddle.AggregationSettings
---@field namenode string
---@field root string
---@field bucket_folder string # Within each user's.

local aggregation = {}

local ENABLED, FORMATS = "yarn.log-aggregation-enable", "yarn.log-aggregation.file-formats"
local ROOT, OWN_ROOT =
  "yarn.nodemanager.remote-app-log-dir", "yarn.log-aggregation.TFile.remote-app-log-dir"

---@param config heddle.Config
---@return boolean
local function lists_tfile(config)
  for _, format in ipairs(text.split(keys.read(config, FORMATS), ",")) do
    if format == "TFile" then
      return true
    end
  end
  return false
end

--- Returns nil if agents do not aggregate logs, and then any key that is in the way, and why.
---@param config heddle.Config
---@return heddle.AggregationSettings?
---@return string? key
---@return string? problem
function aggregation.read(config)
  if not keys.read(config, ENABLED) then
    return nil
  elseif not lists_tfile(config) then
    return nil, FORMATS, "does not list TFile, the one format that agents write"
  end
  local key = keys.read(config, OWN_ROOT) and OWN_ROOT or ROOT
  local place = keys.read(config, key)
  local host, path = place:match("^hdfs://([^:/]*):?%d*(/.*)$")
  if not path and not (place:find("^/") and webhdfs.default_server(config)) then
    return nil, key, "is not in HDFS, where alone agents aggregate logs"
  end
  local suffix = keys.read(config, OWN_ROOT .. "-suffix")
    or keys.read(config, ROOT .. "-suffix") .. "-tfile"
  return {
    namenode = webhdfs.address(config, host ~= "" and host or nil),
    root = (path or place):gsub("/+$", ""),
    bucket_folder = "bucket-" .. suffix,
  }
end

return aggregation
