// The list of applications, and the page of one, with its logs.
import { get, getText, orRefusal, Refusal } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, size, whole } from "../format.js";
import { address, badge, choices, facts, leftOut, link, note, nothing, reasons, table } from "../parts.js";

const TAIL_BYTES = 64 * 1024;
const MOST_CONTAINERS = 100;
const LOGS = ["stdout", "stderr", "syslog"];

const stateOf = (app) => badge(app.state === "FINISHED" ? app.final_status : app.state);

function waitOf(app) {
  return app.pending > 0 && [whole(app.pending), h("small", {}, ` ${app.reason ?? ""}`)];
}

export const apps = {
  tab: "apps",
  filter: "Filter by name, user, queue or state",
  title: () => "Applications",

  async draw({ filter }, { now }) {
    const { rows, count } = await get("view/apps", { filter });
    if (count === 0) {
      return nothing(filter ? "No application matches." : "Nothing has run. Try: heddle run -- date");
    }
    const age = (app) => duration(Math.round(((app.finished ?? now) - app.submitted) / 1000));
    const columns = [
      ["Number", (app) => app.id.split("_").pop(), ".extra"],
      ["Name", (app) => link("app", { id: app.id }, app.name || app.id)],
      ["User", (app) => app.user, ".extra"],
      ["Queue", (app) => app.queue, ".extra"],
      ["State", stateOf],
      ["Time", age, ".number.extra"],
      ["Memory", (app) => app.memory > 0 && size(app.memory), ".number.extra"],
      ["Running", (app) => app.containers > 0 && whole(app.containers), ".number.extra"],
      ["Waiting, and why", waitOf],
    ];
    return [table(columns, rows), leftOut(rows.length, count)];
  },
};

// A stock NodeManager serves its own logs.
async function drawLog(place, name) {
  if (place.url) {
    return note(h("a", { href: place.url + name, rel: "noreferrer" }, `Read it on ${place.host}`));
  }
  const request = { container: place.container, name, offset: -TAIL_BYTES };
  const tail = await orRefusal(getText("log", request));
  if (tail instanceof Refusal) {
    return nothing(tail.message);
  }
  return h("div.card.log", { tabindex: 0 }, h("pre", {}, tail || "It is empty."));
}

async function drawContainers(id, places, { container, log }) {
  const latest = places.toReversed().sort((a, b) => b.running - a.running);
  const chosen = places.find((place) => place.container === container) ?? latest[0];
  const name = LOGS.includes(log) ? log : LOGS[0];
  const tabs = LOGS.map((text) => ({
    text,
    href: address("app", { id, container: chosen.container, log: text }),
    chosen: text === name,
  }));
  const nodeOf = ({ host, port }) => link("node", { id: `${host}:${port}` }, `${host}:${port}`);
  const columns = [
    ["Container", (each) => link("app", { id, container: each.container }, each.container)],
    ["State", (each) => badge(each.running ? "running" : "ended")],
    ["Node", nodeOf, ".extra"],
    ["Disk", (each) => each.disk, ".extra"],
  ];
  return [
    h("h2", {}, "Log", h("small", {}, ` of ${chosen.container}`)),
    choices("Logs", tabs),
    await drawLog(chosen, name),
    h("h2", {}, "Containers"),
    table(columns, latest.slice(0, MOST_CONTAINERS)),
    leftOut(MOST_CONTAINERS, places.length),
  ];
}

export const app = {
  tab: "apps",
  title: ({ id }) => id ?? "Application",

  async draw(parameters) {
    const { id } = parameters;
    const [found, why, places] = await Promise.all([
      get("app", { app: id }),
      get("why", { subject: id }),
      orRefusal(get("containers", { app: id })),
    ]);
    const hasPage = !found.type.startsWith("HEDDLE") && found.launched;
    return [
      facts([
        ["Name", found.name],
        ["State", stateOf(found)],
        ["User", found.user],
        ["Queue", link("queues", { filter: `${found.queue}.` }, found.queue)],
        ["Type", hasPage ? h("a", { href: `proxy/${found.id}/` }, found.type) : found.type],
        ["Submitted", moment(found.submitted)],
        ["Memory", size(found.memory)],
        ["Progress", `${Math.round((found.progress ?? 0) * 100)}%`],
      ]),
      h("h2", {}, found.pending > 0 ? "Why is this waiting?" : "How it stands"),
      reasons(why),
      places instanceof Refusal && note(places.message),
      places.length > 0 && (await drawContainers(id, places, parameters)),
    ];
  },
};
