// Numbers, times and states in words. A complex number is [re, im].

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const IDLE_RATE = 0.01;

export const count = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const short = (n) => compact.format(n);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const rate = (perSecond) => (perSecond < IDLE_RATE ? "idle" : `${short(perSecond)}/s`);
export const magnitude = (value) => (Array.isArray(value) ? Math.hypot(...value) : Math.abs(value));
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");

export function number(value, digits = 3) {
  if (Array.isArray(value)) {
    const [re, im] = value;
    return `${number(re, digits)} ${im < 0 ? "−" : "+"} ${number(Math.abs(im), digits)}j`;
  }
  const rounded = Math.abs(Number(value.toPrecision(digits)));
  const isPlain = rounded === 0 || (rounded >= 1e-3 && rounded < 10 ** Math.max(digits, 6));
  return (
    (value < 0 ? "−" : "") +
    (isPlain ? rounded : rounded.toExponential()).toString().replace("+", "")
  );
}

/** Two numbers, with enough digits to show how they differ. */
export function apart(a, b) {
  const gap = magnitude(Array.isArray(a) ? [a[0] - b[0], a[1] - b[1]] : a - b);
  const digits = Math.ceil(Math.log10(magnitude(a) / gap)) + 2;
  return [a, b].map((value) => number(value, digits > 3 ? Math.min(digits, 12) : 3));
}

export function clock(seconds) {
  const date = new Date(1000 * seconds);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], {
    dateStyle: isToday ? undefined : "medium",
    timeStyle: "medium",
  });
}

const CONDITIONS = {
  quarantined: ["Quarantined", "bad"],
  alarm: ["Alarm", "bad"],
  changed: ["Changed", "warn"],
  silent: ["Silent", "warn"],
  off_baseline: ["Off baseline", "warn"],
  warming_up: ["Warming up", "busy"],
  normal: ["Normal", "good"],
  tracking: ["Tracking", "good"],
};

/** A stream's condition in words, and the class that colours them. */
export const status = (stream) => CONDITIONS[stream.condition];
