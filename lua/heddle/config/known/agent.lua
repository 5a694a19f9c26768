--- The agent's keys.
local value = require("heddle.config.known.value")

---@type heddle.KeySection[]
return {
  {
    title = "The agent",
    note = "[The agent](agent.md) explains these.",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.hostname",
        value = value.text(),
        unset = "`localhost`",
        meaning = "The name or address by which the manager and ApplicationMasters reach this node.",
      },
      {
        name = "yarn.nodemanager.address",
        value = value.text("${yarn.nodemanager.hostname}:0"),
        meaning = "The node's name, and where its agent listens. Port 0 is any free port.",
      },
      {
        name = "yarn.nodemanager.bind-host",
        value = value.text(),
        meaning = "The agent listens here, instead of on the host of its address.",
      },
      {
        name = "yarn.nodemanager.resource.memory-mb",
        value = value.integer(-1, -1),
        meaning = "The memory that the node offers to containers; -1 is 80% of the machine's.",
      },
      {
        name = "yarn.nodemanager.resource.cpu-vcores",
        value = value.integer(-1, -1),
        meaning = "The vcores that the node offers to containers; -1 is one for each processor.",
      },
      {
        name = "yarn.nodemanager.resource-type.NAME",
        unset = "0",
        meaning = "How much of a custom resource the node offers, in that resource's units.",
      },
      {
        name = "yarn.nodemanager.node-labels.provider",
        value = value.text(),
        meaning = "With `config`, the agent [reports a label](hadoop.md#nodes). It has no other provider.",
      },
      {
        name = "yarn.nodemanager.node-labels.provider.configured-node-partition",
        value = value.text(),
        meaning = "That label.",
      },
      {
        name = "heddle.agent.fencing",
        value = value.choice("unreachable", "unanswered", "off"),
        meaning = "When a node that [has lost contact with the manager](faults.md#a-node-that-is-cut-off) stops its containers.",
      },
    },
  },
  {
    title = "Containers",
    note = "See [Limits on containers](agent.md#limits-on-containers) and [Files](agent.md#files).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.env-whitelist",
        value = value.text(
          "JAVA_HOME,HADOOP_COMMON_HOME,HADOOP_HDFS_HOME,HADOOP_CONF_DIR,HADOOP_YARN_HOME,HADOOP_MAPRED_HOME,HADOOP_HOME,PATH,LANG,TZ"
        ),
        meaning = "The variables that containers inherit from the agent.",
      },
      {
        name = "yarn.nodemanager.admin-env",
        value = value.text(),
        meaning = "More variables for [Hadoop's containers](agent.md#hadoops-jobs), as `NAME=VALUE` divided by commas.",
      },
      {
        name = "yarn.nodemanager.admin-env.NAME",
        meaning = "One such variable, whose value may have commas.",
      },
      {
        name = "yarn.nodemanager.recovery.enabled",
        value = value.boolean(false),
        meaning = "An agent always adopts the containers of the last one. This matters only with the next key.",
      },
      {
        name = "yarn.nodemanager.recovery.supervised",
        value = value.boolean(false),
        meaning = "If both are true, SIGTERM [leaves an agent's containers running](restarts.md#restarting-an-agent), as SIGUSR2 always does.",
      },
      {
        name = "yarn.nodemanager.sleep-delay-before-sigkill.ms",
        value = value.integer(250, 0),
        meaning = "The time between SIGTERM and SIGKILL when a container is stopped.",
      },
      {
        name = "yarn.nodemanager.log.retain-seconds",
        value = value.integer(10800, 0),
        meaning = "How long the logs of containers that have ended are kept.",
      },
      {
        name = "heddle.agent.cgroups",
        value = value.text("own"),
        meaning = "Where the agent makes containers' cgroups: `own` is beneath its own, a path such as `/heddle` is there, and `off` makes none.",
      },
      {
        name = "yarn.nodemanager.pmem-check-enabled",
        value = value.boolean(true),
        meaning = "Kills a container that uses more memory than it was granted.",
      },
      {
        name = "yarn.nodemanager.linux-container-executor.cgroups.strict-resource-usage",
        value = value.boolean(false),
        meaning = "Holds a container to its vcores even when the machine has processors to spare.",
      },
      {
        name = "heddle.agent.max-processes",
        value = value.integer(10000, 0, 4194304),
        meaning = "The most processes and threads that a container may have; 0 is no limit.",
      },
      {
        name = "yarn.nodemanager.localizer.cache.target-size-mb",
        value = value.integer(10240, 0),
        meaning = "The size within which the caches of fetched files are kept, on all disks together.",
      },
      {
        name = "heddle.agent.fetch-limit-mb",
        value = value.integer(20480, 1),
        meaning = "The largest file, or unpacked archive, that is fetched for a container.",
      },
      {
        name = "heddle.agent.hdfs-patience-ms",
        value = value.integer(60000, 0),
        meaning = "How long a fetch, or the aggregation of logs, waits for an HDFS that is silent, in safe mode or failing over.",
      },
      {
        name = "yarn.nodemanager.remote-app-log-dir",
        value = value.text("/tmp/logs"),
        read_by = { "agent", "commands" },
        meaning = "The directory in HDFS to which [logs are aggregated](agent.md#log-aggregation). It has to exist.",
      },
      {
        name = "yarn.nodemanager.remote-app-log-dir-suffix",
        value = value.text("logs"),
        read_by = { "agent", "commands" },
        meaning = "Each user's logs are in `bucket-SUFFIX-tfile`, beneath that directory and their name.",
      },
      {
        name = "yarn.log-aggregation.TFile.remote-app-log-dir",
        value = value.text(),
        read_by = { "agent", "commands" },
        meaning = "Takes the place of `yarn.nodemanager.remote-app-log-dir`.",
      },
      {
        name = "yarn.log-aggregation.TFile.remote-app-log-dir-suffix",
        value = value.text(),
        read_by = { "agent", "commands" },
        meaning = "Takes the place of `SUFFIX-tfile`.",
      },
      {
        name = "yarn.log-aggregation.file-formats",
        value = value.text("TFile"),
        read_by = { "agent", "commands" },
        meaning = "Agents write TFile, and aggregate nothing unless it is among these.",
      },
      {
        name = "mapreduce.shuffle.ssl.enabled",
        value = value.boolean(false),
        meaning = "If it is true, here or in `mapred-site.xml`, the agent refuses containers that need its shuffle, which is not encrypted.",
      },
      {
        name = "mapreduce.shuffle.port",
        value = value.integer(13562, 0, 65535),
        meaning = "Where the agent serves maps' output to reducers. If the port is taken, it uses another.",
      },
    },
  },
  {
    title = "Disks",
    note = "See [Disks](agent.md#disks).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.local-dirs",
        value = value.text(),
        unset = "`work` in `heddle.state-dir`",
        meaning = "Up to 64 directories for containers' files, divided by commas. Give one on each disk.",
      },
      {
        name = "yarn.nodemanager.log-dirs",
        value = value.text(),
        unset = "`logs` in each of `yarn.nodemanager.local-dirs`, or else in `heddle.state-dir`",
        meaning = "Up to 64 directories for containers' logs, divided by commas.",
      },
      {
        name = "heddle.disks.choice",
        value = value.text("fewest"),
        read_by = { "policies" },
        applies = "reload",
        meaning = "How a container's disk is chosen: `fewest`, `weighted` or `random`.",
      },
      {
        name = "yarn.nodemanager.disk-health-checker.enable",
        value = value.boolean(true),
        meaning = "Checks the disks, so that [a bad one](agent.md#bad-disks) gets no new containers.",
      },
      {
        name = "yarn.nodemanager.disk-health-checker.interval-ms",
        value = value.integer(2000, 1),
        meaning = "How often each disk is checked.",
      },
      {
        name = "yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage",
        value = value.number(nil, 0, 100),
        unset = "90, but only with under 1 GB left",
        meaning = "A disk that is fuller than this percentage counts as full.",
      },
      {
        name = "yarn.nodemanager.disk-health-checker.min-free-space-per-disk-mb",
        value = value.integer(0, 0),
        meaning = "A disk that has less free space than this counts as full.",
      },
      {
        name = "yarn.nodemanager.disk-health-checker.min-healthy-disks",
        value = value.number(0.25, 0, 1),
        meaning = "The node is unhealthy if a smaller share of its disks is good, or none is.",
      },
      {
        name = "heddle.agent.disk-timeout-ms",
        value = value.integer(10000, 100),
        meaning = "A disk counts as hung when a check of it has not returned for this long.",
      },
    },
  },
  {
    title = "Health scripts",
    note = "See [Health](agent.md#health).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.health-checker.scripts",
        value = value.text("script"),
        meaning = "The names of up to four health scripts, divided by commas. Each is a NAME in the keys below.",
      },
      {
        name = "yarn.nodemanager.health-checker.NAME.path",
        meaning = "The script's file. With the default name, the key is `yarn.nodemanager.health-checker.script.path`.",
      },
      {
        name = "yarn.nodemanager.health-checker.NAME.opts",
        meaning = "The script's arguments. With the default name, the key is `yarn.nodemanager.health-checker.script.opts`.",
      },
      {
        name = "yarn.nodemanager.health-checker.interval-ms",
        value = value.integer(600000, 0),
        meaning = "How often each script runs; with 0 it runs once, when the agent starts.",
      },
      {
        name = "yarn.nodemanager.health-checker.timeout-ms",
        value = value.integer(1200000, 0),
        meaning = "A script that runs for longer than this makes its node unhealthy.",
      },
      {
        name = "yarn.nodemanager.health-checker.NAME.interval-ms",
        meaning = "Replaces the interval, for one script.",
      },
      {
        name = "yarn.nodemanager.health-checker.NAME.timeout-ms",
        meaning = "Replaces the timeout, for one script.",
      },
    },
  },
  {
    title = "GPUs",
    note = "See [GPUs](agent.md#gpus).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.resource-plugins",
        value = value.text(),
        meaning = "With `yarn.io/gpu`, the one plugin that agents have, the agent finds its GPUs by the next two keys.",
      },
      {
        name = "yarn.nodemanager.resource-plugins.gpu.allowed-gpu-devices",
        value = value.text("auto"),
        meaning = "`auto`, for all that `nvidia-smi` finds, or `INDEX:MINOR` for each GPU, divided by commas.",
      },
      {
        name = "yarn.nodemanager.resource-plugins.gpu.path-to-discovery-executables",
        value = value.text(),
        unset = "`nvidia-smi`, on the agent's `PATH`",
        meaning = "`nvidia-smi`, or the directory that has it.",
      },
      {
        name = "heddle.agent.gpu-device-prefix",
        value = value.text("/dev/nvidia"),
        meaning = "With its minor number after it, the device file of a GPU, which cgroups close to other containers.",
      },
    },
  },
  {
    title = "Node attributes",
    note = "See [Attributes](agent.md#attributes).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "yarn.nodemanager.node-attributes.provider",
        value = value.text(),
        meaning = "With `script`, the one provider that agents have, the agent reports what a script prints.",
      },
      {
        name = "yarn.nodemanager.node-attributes.provider.script.path",
        value = value.text(),
        meaning = "The script's file.",
      },
      {
        name = "yarn.nodemanager.node-attributes.provider.script.opts",
        value = value.text(),
        meaning = "The script's arguments.",
      },
      {
        name = "yarn.nodemanager.node-attributes.provider.fetch-interval-ms",
        value = value.integer(600000, -1),
        meaning = "How often the script runs; with -1 or 0 it runs once, when the agent starts.",
      },
      {
        name = "yarn.nodemanager.node-attributes.provider.fetch-timeout-ms",
        value = value.integer(1200000, 1),
        meaning = "A script that runs for longer than this leaves its node with no attributes.",
      },
    },
  },
  {
    title = "Sensors",
    note = "See [Heat](heat.md#sensors).",
    read_by = { "agent" },
    applies = "restart",
    keys = {
      {
        name = "heddle.agent.sensors",
        value = value.text(),
        unset = "the processors' own",
        meaning = "Patterns of the sensors that count, such as `coretemp/*, amdgpu/edge`.",
      },
      {
        name = "heddle.agent.sensor-command",
        value = value.text(),
        meaning = "A shell command that prints the temperatures. It is run instead of reading sysfs.",
      },
      {
        name = "heddle.agent.sensor-interval-ms",
        value = value.integer(1000, 100),
        meaning = "How often the sensors are read.",
      },
      {
        name = "heddle.agent.sysfs-root",
        value = value.text("/sys"),
        meaning = "Where the agent looks for its sensors, and for its disks' statistics.",
      },
    },
  },
}
