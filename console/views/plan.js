// Each plan's reservations on a time line.
import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, percent, size } from "../format.js";
import { address, badge, choices, leftOut, nothing } from "../parts.js";

// By the hours that are shown: their name, and the hours between the marks on the axis.
const SPANS = new Map([
  [6, ["6 hours", 1]],
  [24, ["Day", 4]],
  [168, ["Week", 24]],
  [720, ["Month", 120]],
]);

const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });

const across = (seconds, period) => percent(seconds, period.to - period.from);
const at = (time, period) => `left: ${across(time - period.from, period)}`;

function axis(period, hoursApart) {
  const marks = [];
  const time = new Date(period.from * 1000);
  for (time.setHours(0, 0, 0, 0); time < period.to * 1000; time.setHours(time.getHours() + hoursApart)) {
    if (time >= period.from * 1000) {
      const format = time.getHours() === 0 ? DAY : CLOCK;
      marks.push(h("span.mark", { style: at(time / 1000, period) }, format.format(time)));
    }
  }
  return marks;
}

function lane(label, content, period) {
  const now = h("span.now", { style: at(period.now, period) });
  return h("div.lane", {}, h("div.label", {}, label), h("div.track", {}, content, now));
}

function profile(plan) {
  const scale = Math.max(plan.memory, ...plan.profile);
  const steps = plan.profile.map((booked) => h("span", { style: `height: ${percent(booked, scale)}` }));
  return h("div.profile", {}, steps);
}

function reservation(row, period) {
  const blocks = row.blocks.map(({ from, to, memory }) =>
    h(row.displaced ? "span.block.displaced" : "span.block", {
      style: `${at(from, period)}; width: ${across(to - from, period)}`,
      title: `${size(memory)} from ${moment(from * 1000)} until ${moment(to * 1000)}`,
    }),
  );
  const details = [
    row.user,
    size(row.memory),
    `${moment(row.from * 1000)} for ${duration(row.to - row.from)}`,
    row.period && `every ${duration(row.period)}`,
    row.displaced,
  ];
  const label = [
    h("b", { title: row.id }, row.name || row.id),
    badge(row.state),
    h("small", {}, details.filter(Boolean).join(" · ")),
  ];
  return lane(label, blocks, period);
}

function drawPlan(each, period, hoursApart) {
  const peak = `at most ${size(Math.max(...each.profile))} of ${size(each.memory)}`;
  return h(
    "section.card.plan",
    {},
    lane(h("h2", {}, each.queue), axis(period, hoursApart), period),
    lane([h("b", {}, "Booked"), h("small", {}, peak)], profile(each), period),
    each.rows.map((row) => reservation(row, period)),
    leftOut(each.rows.length, each.count),
  );
}

export const plan = {
  tab: "plan",
  title: () => "Reservations",

  async draw(parameters) {
    const hours = SPANS.has(Number(parameters.hours)) ? Number(parameters.hours) : 24;
    const { plans, ...period } = await get("view/plan", { hours });
    if (plans.length === 0) {
      return nothing("No queue is reservable.");
    }
    const spans = [...SPANS].map(([length, [text]]) => ({
      text,
      href: address("plan", { hours: length }),
      chosen: length === hours,
    }));
    const [, hoursApart] = SPANS.get(hours);
    return [choices("Span", spans), plans.map((each) => drawPlan(each, period, hoursApart))];
  },
};
