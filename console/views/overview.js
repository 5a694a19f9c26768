// The figures above every view.
import { h } from "../dom.js";
import { size, whole } from "../format.js";
import { meter } from "../parts.js";

const SHORTEST_SAMPLE_MS = 1000;

let earlier;
let rate;

function placementsASecond(overview) {
  if (!earlier || overview.placements < earlier.placements) {
    earlier = overview;
  } else if (overview.now - earlier.now >= SHORTEST_SAMPLE_MS) {
    rate = ((overview.placements - earlier.placements) * 1000) / (overview.now - earlier.now);
    earlier = overview;
  }
  return rate === undefined ? "…" : whole(Math.round(rate));
}

function figure(name, ...value) {
  return h("div.card", {}, h("dt", {}, name), h("dd", {}, value));
}

function usage(name, used, total, format) {
  return figure(name, format(used), h("small", {}, ` of ${format(total)}`), meter(used, total));
}

export function drawOverview(overview) {
  const { used, total } = overview;
  return [
    usage("Memory", used.memory, total.memory, size),
    usage("Vcores", used.vcores, total.vcores, whole),
    figure("Nodes", whole(overview.nodes)),
    figure("Applications", whole(overview.apps)),
    figure("Containers", whole(overview.containers)),
    figure("Placed a second", placementsASecond(overview)),
  ];
}
