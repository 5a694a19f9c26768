local text = require("heddle.util.text")

local SWF, SLS, JSON = "\0", "\1", "\2"

local JOBS = [[
1 0 -1 100 4 -1 -1 4 -1 -1 1 1 1 -1 1 -1 -1 -1
2 5 -1 1.5 -1 -1 -1 2 -1 -1 1 2 1 -1 -1 -1 -1 -1
]]

local TRACE = [[
{"job.start.ms":0,"job.id":"j","job.user":"ann","job.queue.name":"q","job.tasks":[
{"container.host":"/r/n","container.start.ms":10,"container.end.ms":21,"container.type":"reduce"}]}
]]

local COPIES = [[
{"num.nodes":3,"num.racks":2}
{"job.start.ms":1,"job.count":2,"am.memory-mb":512,"job.tasks":[{"count":2,
"container.duration.ms":5,"container.memory-mb":1,"container.vcores":1,"container.priority":2}]}
]]

local TOPOLOGY = '{"rack":"r","nodes":[{"node":"a"},{"node":"b"}]}'

return {
  inputs = {
    swf = SWF .. JOBS,
    swf_header = SWF .. "; MaxNodes: 2\n; MaxProcs: 4\n; UnixStartTime: 1000000000\n" .. JOBS,
    sls = SLS .. TRACE,
    sls_copies = SLS .. COPIES,
    sls_topology = SLS .. TRACE .. "\f" .. TOPOLOGY,
    json = JSON .. '{"a":[1,-2.5e3,true,null,{}], /* b */ "c":"\\u00e9\\ud83d\\ude00\\n"} // d\n',
  },
  words = text.split(
    'null true false [] {} "" "nan" nan inf 1e999 1e-9 0x1 .5 -1 // /* */ \\u',
    " "
  ),
}
