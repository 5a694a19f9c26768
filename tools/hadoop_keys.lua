-- Prints docs/hadoop-keys.md, from lua/heddle/config/known/unread.lua.
-- Usage: luajit tools/hadoop_keys.lua
package.path = "lua/?.lua"
local unread = require("heddle.config.known.unread")

---@param groups heddle.UnreadKeys[]
local function print_groups(groups)
  print("| keys | because |\n|---|---|")
  for _, group in ipairs(groups) do
    local names = group.names:gsub("%S+", "`" .. group.prefix .. "%0`,"):sub(1, -2)
    print(("| %s | %s |"):format(names, group.why))
  end
end

print([[
# Hadoop's other keys

What becomes of the keys of Hadoop 3.4.2's ResourceManager and NodeManager that are not among [those that Heddle reads](keys.md).
[Moving from YARN](migration.md#the-schedulers-keys) has the CapacityScheduler's. `make format` writes this page.

## Keys that stop the start

With one of these, Hadoop is more closed than Heddle would be. So unless it has Hadoop's default, the daemon does not start, a
reload is refused, and `heddle check` fails (or, for an agent's key, warns). Once you have read what happens instead, name the
key in `heddle.waived-keys`. A star stands for the rest of a name.

| key | stops the | instead |
|---|---|---|]])
for _, key in ipairs(unread.GUARDING) do
  print(
    ("| `%s%s` | %s | %s |"):format(key.name, key.is_prefix and "*" or "", key.daemon, key.instead)
  )
end
print([[

## Unsupported

`heddle check` and the daemons warn of each, unless it is `false`, `0`, `-1`, `none`, `disabled` or empty. They also warn of any
key of the ResourceManager's that is on neither page.
]])
print_groups(unread.UNSUPPORTED)
print([[

## Needless

These are passed over in silence. A name also stands for the keys that go on from it after a dot, unless they are listed above or
are read.
]])
print_groups(unread.NEEDLESS)
