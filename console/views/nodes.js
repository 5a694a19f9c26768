// The heat map of all nodes, and the page of one.
import { get } from "../api.js";
import { h } from "../dom.js";
import { byName, count, percent, size, whole } from "../format.js";
import { address, badge, facts, link, meter, note, nothing, reasons, table } from "../parts.js";

// Where each colour of the map begins, in °C.
const HEAT_STEPS = [45, 55, 65, 75, 85];

const degrees = (celsius) => (celsius === undefined ? undefined : `${Math.round(celsius)} °C`);
const share = (part) => (part === undefined ? undefined : `${Math.round(part * 100)}%`);

function heatClass(celsius) {
  return celsius === undefined ? "" : `.heat${HEAT_STEPS.filter((step) => celsius >= step).length}`;
}

function troubles(node) {
  return [
    node.state?.toLowerCase(),
    node.share !== undefined && `${share(node.share)} usable`,
    node.bad_disks && count(node.bad_disks, "bad disk"),
  ].filter(Boolean);
}

// There may be ten thousand, so the keyboard goes from rack to rack, and each is one element.
function cell(node) {
  const problems = troubles(node);
  const label = [node.id, degrees(node.celsius), `${size(node.used)} used`, ...problems];
  return h(
    `a.cell${heatClass(node.celsius)}${problems.length > 0 ? ".troubled" : ""}`,
    {
      href: address("node", { id: node.id }),
      title: label.filter(Boolean).join(", "),
      tabindex: -1,
      style: `--used: ${percent(node.used, node.total)}`,
    },
    node.celsius ?? "·",
  );
}

function diskGauge(disk) {
  const title = `${disk.path}: ${disk.state}, ${size(disk.free)} free`;
  const style = `--used: ${percent(disk.total - disk.free, disk.total)}`;
  return h(disk.state === "good" ? "span.disk" : "span.disk.bad", { title, style });
}

function tile(node) {
  return h(
    `a.tile${heatClass(node.celsius)}`,
    { href: address("node", { id: node.id }) },
    h("span.name", {}, node.id),
    h("span.readings", {}, h("b", {}, degrees(node.celsius) ?? "–"), node.disks.map(diskGauge)),
    meter(node.used, node.total),
    h(
      "small",
      {},
      `${size(node.used)} of ${size(node.total)}`,
      troubles(node).map((trouble) => h("b", {}, trouble)),
    ),
  );
}

function rack({ name, nodes }, inDetail) {
  const heading = h(
    "h2",
    {},
    link("nodes", { filter: `${name}/` }, name),
    h("small", {}, ` ${count(nodes.length, "node")}`),
  );
  nodes.sort((a, b) => byName(a.id, b.id));
  return h("section.card.rack", {}, heading, h("div", {}, nodes.map(inDetail ? tile : cell)));
}

function legend(inDetail) {
  const steps = HEAT_STEPS.map((step) => h(`span.cell${heatClass(step)}`, {}, step));
  const key = (sign, text) => h("span", {}, h(sign, { style: "--used: 60%" }), text);
  const signs = inDetail
    ? [key("span.disk", "a disk, and how full it is"), key("span.disk.bad", "a bad disk")]
    : [key("span.cell", "memory in use"), key("span.cell.troubled", "limited, or has a bad disk")];
  return h("p.legend", {}, h("span", {}, h("span.cell.heat0", {}, "<"), steps, "°C"), signs);
}

export const nodes = {
  tab: "nodes",
  filter: "Filter by host, rack, label or state",
  title: () => "Nodes",

  async draw({ filter }) {
    const { racks, in_detail: inDetail } = await get("view/nodes", { filter });
    if (racks.length === 0) {
      return nothing(filter ? "No node matches." : "There are no nodes. Start one: heddle agent");
    }
    racks.sort((a, b) => byName(a.name, b.name));
    return [
      !inDetail && note("Choose a rack to see its nodes' names and disks."),
      h(inDetail ? "div.racks.tiles" : "div.racks", {}, racks.map((each) => rack(each, inDetail))),
      legend(inDetail),
    ];
  },
};

const DISK_COLUMNS = [
  ["Disk", (disk) => disk.path],
  ["State", (disk) => badge(disk.state)],
  ["Space used", (disk) => meter(disk.total - disk.free, disk.total), ".wide.extra"],
  ["Free", (disk) => size(disk.free), ".number"],
  ["Busy", (disk) => share(disk.load), ".number.extra"],
  ["Containers", (disk) => whole(disk.containers), ".number"],
];

const SENSOR_COLUMNS = [
  ["Sensor", (sensor) => sensor.name],
  ["State", (sensor) => badge(sensor.state)],
  ["Reading", (sensor) => degrees(sensor.temperature), ".number"],
  ["Maximum", (sensor) => degrees(sensor.max), ".number.extra"],
  ["Critical", (sensor) => degrees(sensor.critical), ".number"],
];

export const node = {
  tab: "nodes",
  title: ({ id }) => `Node ${id}`,

  async draw({ id }) {
    const [[found], why] = await Promise.all([get("node", { node: id }), get("why", { subject: id })]);
    return [
      facts([
        ["State", badge(found.state)],
        ["Health", found.health],
        ["Rack", link("nodes", { filter: `${found.rack}/` }, found.rack)],
        ["Label", found.label],
        ["Memory", `${size(found.used.memory)} of ${size(found.total.memory)}`],
        ["Vcores", `${whole(found.used.vcores)} of ${whole(found.total.vcores)}`],
        ["Temperature", degrees(found.temperature)],
        ["Processor load", share(found.cpu_load)],
      ]),
      h("h2", {}, "Why it is not fuller"),
      reasons(why),
      found.disks.length > 0 && [h("h2", {}, "Disks"), table(DISK_COLUMNS, found.disks)],
      found.sensors.length > 0 && [h("h2", {}, "Sensors"), table(SENSOR_COLUMNS, found.sensors)],
    ];
  },
};
