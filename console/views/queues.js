// The queue tree, with each leaf's users beneath it.
import { get } from "../api.js";
import { h } from "../dom.js";
import { percent, size, whole } from "../format.js";
import { badge, leftOut, link, note, nothing, table } from "../parts.js";

const MOST_QUEUES = 300;
const MOST_ROWS = 1200; // With their users.

// All bars have the cluster for their scale.
function bar({ used, guaranteed, maximum }, total) {
  const width = (amount) => ({ style: `width: ${percent(amount, total)}` });
  return h(
    "span.share",
    { "aria-hidden": "true" },
    h("span.allowed", width(maximum)),
    h("span.borrowed", width(used)),
    h("span.held", width(Math.min(used, guaranteed ?? used))),
    guaranteed !== undefined && h("span.guarantee", width(guaranteed)),
  );
}

function rowsOf(queue, depth) {
  const users = (queue.users ?? []).map((user) => ({
    user: user.name,
    depth: depth + 1,
    used: user.used,
    maximum: user.limit,
  }));
  return [{ ...queue, depth }, ...users];
}

const depthOf = (queue) => queue.path.split(".").length - 1;

// A queue that was made later is listed last, wherever in the tree it is.
function inTreeOrder(queues) {
  const byParent = Map.groupBy(queues, (queue) => queue.path.split(".").slice(0, -1).join("."));
  const beneath = (path) => (byParent.get(path) ?? []).flatMap((each) => [each, ...beneath(each.path)]);
  return beneath("");
}

// A tree that is too large is shown only as deep as fits; a name leads to what is beneath it.
function visible(queues, filter) {
  const found = queues.filter((queue) => `${queue.path}.`.toLowerCase().includes(filter));
  const top = found.reduce((least, queue) => Math.min(least, depthOf(queue)), Infinity);
  const downTo = (depth) => found.filter((queue) => depthOf(queue) <= depth);
  let depth = top + 1;
  while (downTo(depth).length < found.length && downTo(depth + 1).length <= MOST_QUEUES) {
    depth++;
  }
  const rows = downTo(depth).flatMap((queue) => rowsOf(queue, depthOf(queue) - top));
  return { rows, isCut: downTo(depth).length < found.length };
}

function nameOf(row) {
  const indent = { style: `padding-left: ${row.depth}rem` };
  if (row.user !== undefined) {
    return h("span.user", indent, h("small", {}, "user "), link("apps", { filter: row.user }, row.user));
  }
  const name = row.depth === 0 ? row.path : row.path.split(".").pop();
  return h(
    "span.queue",
    indent,
    link("queues", { filter: `${row.path}.` }, name),
    row.state && row.state !== "RUNNING" && badge(row.state),
  );
}

function legend() {
  const key = (kind, text) => h("span", {}, h("span.share", {}, h(`span.${kind}`, {})), text);
  return h(
    "p.legend",
    {},
    key("held", "used"),
    key("borrowed", "borrowed"),
    key("guarantee", "guarantee"),
    key("allowed", "maximum, or a user's limit"),
  );
}

export const queues = {
  tab: "queues",
  filter: "Filter by path",
  title: () => "Queues",

  async draw({ filter = "" }) {
    const answer = await get("view/queues");
    const { rows, isCut } = visible(inTreeOrder(answer.rows), filter.trim().toLowerCase());
    if (rows.length === 0) {
      return nothing("No queue matches.");
    }
    const apps = (row) => row.apps > 0 && link("apps", { filter: row.path }, whole(row.apps));
    const columns = [
      ["Queue", nameOf],
      ["Share of the cluster's memory", (row) => bar(row, answer.total), ".wide.extra"],
      ["Used", (row) => size(row.used), ".number"],
      ["Guaranteed", (row) => row.path && size(row.guaranteed), ".number"],
      ["Limit", (row) => size(row.maximum), ".number"],
      ["Applications", apps, ".number.extra"],
      ["Waiting", (row) => row.waiting > 0 && whole(row.waiting), ".number.extra"],
    ];
    return [
      table(columns, rows.slice(0, MOST_ROWS)),
      leftOut(MOST_ROWS, rows.length),
      isCut && note("There are more levels. Choose a queue to see what is beneath it."),
      legend(),
    ];
  },
};
