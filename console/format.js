// Numbers as people read them.

const WHOLE = new Intl.NumberFormat("en");
const ROUGH = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const MOMENT = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

const SIZES = [
  [2 ** 30, "PB"],
  [2 ** 20, "TB"],
  [2 ** 10, "GB"],
  [1, "MB"],
];

const DURATIONS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "µs"],
  [1e-9, "ns"],
];

function scaled(amount, units) {
  const [factor, unit] = units.find(([least]) => amount >= least) ?? [];
  return unit ? `${ROUGH.format(amount / factor)}\u00a0${unit}` : "0";
}

export const whole = (number) => WHOLE.format(number);
export const size = (megabytes) => scaled(megabytes, SIZES);
export const duration = (seconds) => scaled(seconds, DURATIONS);
export const moment = (milliseconds) => MOMENT.format(milliseconds);
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

// For a style.
export function percent(part, total) {
  const share = total > 0 ? Math.min(Math.max(part / total, 0), 1) : 0;
  return `${(share * 100).toFixed(2)}%`;
}

// So that node9 comes before node10.
export const byName = new Intl.Collator("en", { numeric: true }).compare;
