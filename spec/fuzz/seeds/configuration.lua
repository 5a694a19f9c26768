local files = require("heddle.util.files")
local keys = require("heddle.config.keys")
local text = require("heddle.util.text")

local ROOT = "yarn.scheduler.capacity.root."

-- Attributes, because the less markup there is, the fewer mutations only break it.
local function properties(prefix, settings)
  local lines = {}
  for index, key in ipairs(text.sorted_keys(settings)) do
    lines[index] = ('<property name="%s%s" value="%s"/>\n'):format(prefix, key, settings[key])
  end
  return table.concat(lines)
end

local function file(...)
  return "<c>" .. table.concat({ ... }) .. "</c>"
end

local inputs = {
  studio = files.read("examples/studio/capacity-scheduler.xml", 1),
  variables = file(properties("", {
    a = "${b}${env.UNSET:-2}${user.name}",
    b = "${c}",
    c = "1",
    ["yarn.scheduler.minimum-allocation-mb"] = "${c}024",
    ["heddle.policy.watch"] = "true",
  })),
  includes = file(
    '<xi:include href="part.xml"/>',
    '<include href="file:none"><fallback><property name="a" value="2"/></fallback></include>'
  ) .. "\f" .. file("<property><name>a</name><value>1</value><final>true</final></property>"),
  entities = '<!DOCTYPE c [<!ENTITY a "1"><!ENTITY b "&a;&a;">]>'
    .. file("<property><name>a</name><value>&b;<![CDATA[<]]></value></property>"),
  resources = file(properties("yarn.", {
    ["resource-types"] = "gpu,disk",
    ["resource-types.disk.units"] = "Gi",
    ["resource-types.gpu.maximum-allocation"] = "4",
    ["resource-types.memory-mb.minimum-allocation"] = "512",
    ["scheduler.capacity.resource-calculator"] = "DominantResourceCalculator",
  })),
  absolute = file(properties(ROOT, {
    queues = "a,b",
    ["a.capacity"] = "[memory=10Gi,vcores=12]",
    ["b.maximum-capacity"] = "[memory=2048,gpu=1]",
  })),
  weights = file(properties(ROOT, {
    queues = "a,b",
    ["a.capacity"] = "2w",
    ["b.capacity"] = "0.5w",
    ["a.state"] = "STOPPED",
    ["a.ordering-policy"] = "fair",
    ["a.user-settings.ann.weight"] = "1.5",
    ["a.minimum-user-limit-percent"] = "25",
  })),
}

local words = text.split(
  "${ } ${env. :- ${a} root. .queues .capacity .maximum-capacity .user-limit-factor .weight "
    .. ".maximum-applications .acl_administer_queue true false -1 100 nan inf 1e999 0x10 SYSTEM",
  " "
)
table.insert(words, ("9"):rep(60))
for _, key in ipairs(text.sorted_keys(keys.KNOWN)) do
  table.insert(words, key)
end

return { inputs = inputs, words = words }
