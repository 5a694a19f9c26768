// What several views are made of.
import { queryOf } from "./api.js";
import { h } from "./dom.js";
import { percent, whole } from "./format.js";

// Each tone has a sign of its own in the style sheet, so none depends on its colour.
const TONES = {
  good: ["RUNNING", "SUCCEEDED", "ACTIVE", "STABLE", "READY", "DONE", "GOOD", "USED", "ENFORCE"],
  bad: ["FAILED", "KILLED", "UNHEALTHY", "DISPLACED", "HUNG", "FAILING", "VANISHED", "READ-ONLY"],
  busy: ["ACCEPTED", "WAITING", "STARTING", "CONVERGING", "UPGRADING", "DRAINING", "FULL"],
};

export function badge(state) {
  const tone = Object.keys(TONES).find((name) => TONES[name].includes(state.toUpperCase()));
  return h(`span.badge.${tone ?? "idle"}`, {}, state.toLowerCase());
}

export function address(view, parameters = {}) {
  return `#/${view}${queryOf(parameters)}`;
}

export function link(view, parameters, ...content) {
  return h("a", { href: address(view, parameters) }, content);
}

// Links of which one is in force.
export function choices(label, options) {
  const links = options.map(({ href, text, chosen }) =>
    h("a", { href, "aria-current": chosen && "true" }, text),
  );
  return h("nav.choices", { "aria-label": label }, links);
}

export function meter(part, total) {
  return h("span.meter", {}, h("span", { style: `width: ${percent(part, total)}` }));
}

// Each column is [heading, cell of a row, classes]. A narrow window leaves out those of ".extra".
export function table(columns, rows) {
  const headings = columns.map(([heading, , classes = ""]) =>
    h(`th${classes}`, { scope: "col" }, heading),
  );
  const cellsOf = (row) => columns.map(([, cell, classes = ""]) => h(`td${classes}`, {}, cell(row)));
  const body = rows.map((row) => h("tr", {}, cellsOf(row)));
  return h("div.card.scrolls", {}, h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body)));
}

export function facts(pairs) {
  const known = pairs.filter(([, value]) => value !== undefined && value !== "");
  const items = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl.facts.card", {}, items);
}

// The answer of `heddle why`: a headline, and then reasons.
export function reasons([headline, ...lines]) {
  const items = lines.map((line) => h("li", {}, line));
  return h("div.card.why", {}, h("p", {}, headline), h("ul", {}, items));
}

export function note(...content) {
  return h("p.note", {}, content);
}

export function nothing(...content) {
  return h("p.card.nothing", {}, content);
}

export function leftOut(shown, total) {
  return total > shown && note(`These are the first ${whole(shown)} of ${whole(total)}.`);
}
