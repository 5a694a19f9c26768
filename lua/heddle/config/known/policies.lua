--- The keys that shipped policies read. The host checks their values, but each policy applies its own
--- defaults, which those here must match.
local value = require("heddle.config.known.value")

---@type heddle.KeySection[]
return {
  {
    title = "Heat",
    note = "[Heat](heat.md#the-policy) explains these.",
    read_by = { "policies" },
    applies = "reload",
    keys = {
      {
        name = "heddle.thermal.warm",
        value = value.number(nil, 1, 125),
        unset = "the sensor's max limit, or else 15 below a known critical one",
        meaning = "The temperature in °C above which less and less of a node may be used.",
      },
      {
        name = "heddle.thermal.critical",
        value = value.number(nil, 1, 125),
        unset = "the sensor's critical limit, or else the higher of 95 and 15 above warm",
        meaning = "The temperature in °C at which a node gets no new containers.",
      },
      {
        name = "heddle.thermal.shed",
        value = value.boolean(false),
        meaning = "A node at the critical temperature stops its newest container every 15 s, but never an ApplicationMaster. The work runs again elsewhere.",
      },
      {
        name = "heddle.thermal.rack-weight",
        value = value.number(0, 0, 100),
        meaning = "How much the rack's mean temperature adds to a node's penalty; at 1, as much as the node's own.",
      },
      {
        name = "heddle.thermal.load-weight",
        value = value.number(0, 0, 100),
        meaning = "The penalty of a machine whose processors or memory are fully in use, by containers or anything else.",
      },
    },
  },
  {
    title = "The FairScheduler",
    note = "[The FairScheduler](fair.md) explains these, and its allocation file. Its increments are under [Resources](#resources).",
    read_by = { "policies" },
    applies = "reload",
    keys = {
      {
        name = "yarn.scheduler.fair.allocation.file",
        value = value.text("fair-scheduler.xml"),
        read_by = { "manager" },
        meaning = "The file of its queues, relative to the configuration directory. It is read again when it changes.",
      },
      {
        name = "yarn.scheduler.fair.user-as-default-queue",
        value = value.boolean(true),
        meaning = "An application that names no queue goes to one named for its user, and not to `default`. Placement rules replace this.",
      },
      {
        name = "yarn.scheduler.fair.allow-undeclared-pools",
        value = value.boolean(true),
        meaning = "A queue that is not declared is made on demand; if false, its applications go to `default`. Placement rules replace this.",
      },
      {
        name = "yarn.scheduler.fair.no-terminal-rule.check",
        value = value.boolean(false),
        meaning = "A placement rule that can never be reached gets a warning, and does not refuse the file.",
      },
      {
        name = "yarn.scheduler.fair.sizebasedweight",
        value = value.boolean(false),
        meaning = "An application's weight in its queue is the binary logarithm of the megabytes that it holds and wants.",
      },
      {
        name = "yarn.scheduler.fair.preemption",
        value = value.boolean(false),
        meaning = "Preempts for the queues that have a time-out for their minimum or their fair share.",
      },
      {
        name = "yarn.scheduler.fair.preemption.cluster-utilization-threshold",
        value = value.number(0.8, 0, 100),
        meaning = "It preempts only while more than this part of the memory, or of the vcores, is in use.",
      },
      {
        name = "yarn.scheduler.fair.waitTimeBeforeKill",
        value = value.integer(15000, 0),
        meaning = "The milliseconds between the warning to a container's ApplicationMaster and its kill.",
      },
      {
        name = "yarn.scheduler.fair.am.preemption",
        value = value.boolean(true),
        meaning = "ApplicationMasters may be preempted, after all other containers.",
      },
      {
        name = "yarn.scheduler.fair.am.preemption.QUEUE",
        unset = "the key above",
        meaning = "The same for the leaf queue of that path.",
      },
      {
        name = "yarn.scheduler.fair.locality.threshold.node",
        value = value.number(-1, -1, 100),
        read_by = { "manager" },
        applies = "restart",
        meaning = "For what part of a heartbeat interval an ask waits for its hosts, before it takes their racks. If either threshold is negative, it does not wait.",
      },
      {
        name = "yarn.scheduler.fair.locality.threshold.rack",
        value = value.number(-1, -1, 100),
        read_by = { "manager" },
        applies = "restart",
        meaning = "For what further part it waits, before it takes any node. In all it waits one interval at most.",
      },
      {
        name = "heddle.fair.max-user-applications",
        value = value.integer(100000, 1),
        meaning = "How many applications one user may have, running or waiting. Further ones are refused.",
      },
      {
        name = "heddle.fair.max-user-queues",
        value = value.integer(1000, 0),
        meaning = "Once one user's applications have made this many of the queues that exist, they may make no more.",
      },
    },
  },
  {
    title = "Backfill and fair share",
    note = "[Backfill and fair share](backfill.md) explains these.",
    read_by = { "policies" },
    applies = "reload",
    keys = {
      {
        name = "heddle.backfill.enabled",
        value = value.boolean(false),
        meaning = "Lends the room that is being gathered for a gang, a large ask or a reservation to work that will not delay it.",
      },
      {
        name = "heddle.fair-share.enabled",
        value = value.boolean(false),
        meaning = "Orders applications, and shares spare room among queues, by what has lately been used.",
      },
      {
        name = "heddle.fair-share.half-life-hours",
        value = value.number(168, 0.01, 87600),
        meaning = "After this long, usage counts half.",
      },
      {
        name = "heddle.fair-share.max-age-hours",
        value = value.number(168, 0.01, 87600),
        meaning = "An application that is this old has all of the weight of age.",
      },
      {
        name = "heddle.fair-share.usage-weight",
        value = value.number(0.5, 0, 1000000),
        meaning = "The most rank that an application gets because its user has used little.",
      },
      {
        name = "heddle.fair-share.age-weight",
        value = value.number(0.2, 0, 1000000),
        meaning = "The most rank that an application gets for its age.",
      },
      {
        name = "heddle.fair-share.size-weight",
        value = value.number(0.2, -1000000, 1000000),
        meaning = "The most rank that an application gets for being small and short. If it is negative, large ones go first.",
      },
      {
        name = "heddle.fair-share.queue-weight",
        value = value.number(1, 0, 1000000),
        meaning = "The largest penalty of a queue that has used more than its part.",
      },
    },
  },
  {
    title = "Preemption",
    note = "[Preemption](preemption.md#preemption) explains these.",
    read_by = { "policies" },
    applies = "reload",
    keys = {
      {
        name = "yarn.resourcemanager.scheduler.monitor.enable",
        value = value.boolean(false),
        meaning = "Turns preemption on.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.observe_only",
        value = value.boolean(false),
        meaning = "Preempts nothing, but logs what it would preempt, and sets the script metric `would_preempt`.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval",
        value = value.integer(3000, 1),
        meaning = "The milliseconds between rounds of preemption. Less than a second counts as a second.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill",
        value = value.integer(15000, 0),
        meaning = "The milliseconds between a container's warning and its end.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.total_preemption_per_round",
        value = value.number(0.1, 0, 1),
        meaning = "The largest share of the cluster that may be newly warned in one round.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.natural_termination_factor",
        value = value.number(0.2, 0, 1),
        meaning = "The share of a queue's shortfall for which containers are newly warned in one round.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.max_ignored_over_capacity",
        value = value.number(0.1, 0, 1000),
        meaning = "A queue that is over its guarantee by no more than this fraction loses no containers.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.preemption-to-balance-queue-after-satisfied.enabled",
        value = value.boolean(false),
        meaning = "Once guarantees are met, preempts until spare capacity is shared in proportion to them.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.preemption-to-balance-queue-after-satisfied.max-wait-before-kill",
        value = value.integer(300000, 0),
        meaning = "The milliseconds between a warning and the container's end, when it is preempted only to balance queues.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.enabled",
        value = value.boolean(false),
        meaning = "Also preempts within a queue, for a user who is under their share or for a higher priority.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.minimum-threshold",
        value = value.number(0.5, 0, 1),
        meaning = "A queue must use this share of its guarantee before anything is preempted within it.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.max-allowable-limit",
        value = value.number(0.2, 0, 1),
        meaning = "The largest share of a queue's guarantee that may be newly warned within it in one round.",
      },
      {
        name = "yarn.resourcemanager.monitor.capacity.preemption.intra-queue-preemption.preemption-order-policy",
        value = value.text("userlimit_first"),
        meaning = "Whether users' shares (`userlimit_first`) or priorities (`priority_first`) come first within a queue.",
      },
    },
  },
  {
    title = "Reservations",
    note = "[Reservations](reservations.md) explains these. Each reservable queue has [keys of its own](#each-queue) too.",
    read_by = { "policies" },
    applies = "reload",
    keys = {
      {
        name = "yarn.resourcemanager.reservation-system.enable",
        value = value.boolean(false),
        meaning = "Lets reservable queues take reservations.",
      },
      {
        name = "yarn.resourcemanager.reservation-system.favor-early-allocation",
        value = value.boolean(true),
        meaning = "Places a reservation as early in its window as it fits; if false, as late.",
      },
      {
        name = "yarn.resourcemanager.reservation-system.max-periodicity",
        value = value.integer(86400000, 1000, 366 * 86400000),
        meaning = "The longest period of a repeating reservation, in milliseconds. Every period must divide it.",
      },
      {
        name = "yarn.resourcemanager.reservation-system.planfollower.time-step",
        value = value.integer(1000, 1),
        meaning = "The step, in milliseconds, at which the queues follow the plan. A longer step rounds the clock down.",
      },
      {
        name = "yarn.acl.reservation-enable",
        value = value.boolean(),
        unset = "true, or false with `heddle.yarn-exact`",
        meaning = "Enforces the ACLs of reservations, provided that the queues' ACLs are enforced.",
      },
    },
  },
}
