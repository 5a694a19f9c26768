--- What Hadoop's relatives have in common.
local formats = require("providers.lib.formats")
local site = require("providers.lib.site")

local java = {}

--- Of a container's memory. The JVM needs the rest for itself.
local HEAP_SHARE = 0.6

local LOGGING = {
  ["conf/log4j.properties"] = formats.properties({
    ["log4j.rootLogger"] = "INFO,console",
    ["log4j.appender.console"] = "org.apache.log4j.ConsoleAppender",
    ["log4j.appender.console.target"] = "System.err",
    ["log4j.appender.console.layout"] = "org.apache.log4j.PatternLayout",
    ["log4j.appender.console.layout.ConversionPattern"] = "%d{ISO8601} %p %c{2}: %m%n",
  }),
  ["conf/log4j2.properties"] = formats.properties({
    ["rootLogger.level"] = "info",
    ["rootLogger.appenderRef.console.ref"] = "console",
    ["appender.console.type"] = "Console",
    ["appender.console.name"] = "console",
    ["appender.console.target"] = "SYSTEM_ERR",
    ["appender.console.layout.type"] = "PatternLayout",
    ["appender.console.layout.pattern"] = "%d{ISO8601} %p %c{2}: %m%n",
  }),
}

--- The base directory, with the way to the shared HDFS, and logging to standard error unless the base
--- says otherwise.
---@param task heddle.Task
---@return table<string, string>
function java.files(task)
  local service = task.service
  if not service.is_installed then
    error(
      ("%s needs --apphome, for an installation or a directory of jars, or --image"):format(
        service.provider
      ),
      0
    )
  end
  local files = site.merge(LOGGING, site.base_files(service))
  for _, name in ipairs({ "core-site", "hdfs-site" }) do
    files["conf/" .. name .. ".xml"] = formats.xml(
      site.merge(
        service.base[name .. ".xml"],
        service.hadoop,
        site.under(task.options, "site." .. name .. ".")
      )
    )
  end
  return files
end

--- Adds to a service's client configuration what it takes to find a pair of NameNodes.
---@param service heddle.Service
---@param files table<string, string>
---@return table<string, string>
function java.with_hdfs(service, files)
  files["hdfs-site.xml"] = service.hadoop["dfs.nameservices"] and formats.xml(service.hadoop)
  return files
end

---@param task heddle.Task
---@param key? string # Another option that may give it.
---@return string
function java.heap(task, key)
  return task.options[key]
    or task.options["jvm.heapsize"]
    or ("%dm"):format(task.memory * HEAP_SHARE)
end

--- The command for a directory of jars, or for an installation that has lost its script.
---@param task heddle.Task
---@param flags string # Between spaces.
---@param main string
---@param arguments string[]
---@return string[]
function java.command(task, flags, main, arguments)
  local command = heddle.split(("%s %s"):format(flags, task.options["jvm.opts"] or ""), "%s")
  local class_path = ("%s/conf:%s/*:%s/lib/*:%s/stubs"):format(
    task.work,
    task.home,
    task.home,
    task.work
  )
  table.insert(command, 1, task.java)
  for _, word in ipairs({ "-cp", class_path, main, unpack(arguments) }) do
    table.insert(command, word)
  end
  return command
end

return java
