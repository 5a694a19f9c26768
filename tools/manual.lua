-- Writes the man page and the bash completion, from the command line's own descriptions.
-- Usage: heddle lua manual.lua MAN_PAGE COMPLETION
local cli = require("heddle.cli")
local examples = require("heddle.cli.examples")
local files = require("heddle.util.files")

local parser, lines = cli.make_parser(), {}

local OPENING = [[
.TH HEDDLE 1
.SH NAME
heddle \- a cluster scheduler whose policies are Lua scripts
.SH SYNOPSIS
.B heddle
.I COMMAND
.RI [ OPTION ]...
.br
.B heddle \-\-version
.SH DESCRIPTION
Heddle runs jobs on a cluster, alone or in the place of YARN's ResourceManager.
The manager serves a console at http://localhost:8088/.
.SH OPTIONS
Every command takes these.]]

local CLOSING = [[
.SH ENVIRONMENT
.TP
.BR HEDDLE_CONF_DIR ", " HADOOP_CONF_DIR
The configuration directory.
.TP
.B HEDDLE_TOKEN
A token, for calling from another machine.
.TP
.B HADOOP_USER_NAME
Whom to act as, where that is allowed.
.TP
.B NO_COLOR
Turns colour off.
.SH FILES
.TP
.I /etc/heddle
The configuration of the systemd units, with your scripts in policies/.
.TP
.I /usr/share/doc/heddle
The manual. Start at README.md.
]]

---@param words string
---@return string
local function roff(words)
  return "\\&" .. words:gsub("\\", "\\e"):gsub("%-", "\\-"):gsub("'", "\\(aq")
end

---@param element table # An option or an argument.
---@param names string[]
local function add_entry(element, names)
  if not element._hidden and element._name ~= "-h" and element._name ~= "--help" then
    local description = element:_get_description()
    if description ~= "" then
      table.insert(
        lines,
        (".TP\n.B %s\n%s"):format(roff(table.concat(names, ", ")), roff(description))
      )
    end
  end
end

---@param command table
local function add_entries(command)
  for _, kind in ipairs({ command._arguments, command._options }) do
    for _, element in ipairs(kind) do
      add_entry(element, element:_get_label_lines())
    end
  end
end

table.insert(lines, OPENING)
add_entries(parser)
table.insert(lines, ".SH COMMANDS")
cli.each_command(parser, function(command, name)
  table.insert(lines, (".SS heddle %s\n%s"):format(name, roff(command._description)))
  add_entries(command)
  table.insert(lines, (".PP\n.EX\n%s\n.EE"):format(roff("$ heddle " .. examples[name])))
end)
table.insert(lines, CLOSING)

files.write(arg[1], table.concat(lines, "\n"))
files.write(arg[2], parser:get_bash_complete())
