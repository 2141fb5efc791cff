// Numbers and conditions in words. A complex number is [re, im].

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const IDLE_RATE = 0.01;

export const count = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const short = (n) => compact.format(n);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const magnitude = (value) => (Array.isArray(value) ? Math.hypot(...value) : Math.abs(value));
export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/\.?$/, ".");
export const listed = (...items) => items.filter(Boolean).join(" · ");

/** Samples a second, or null if that is too few to tell. */
export const rate = (stream) =>
  stream.silent || stream.rate < IDLE_RATE ? null : `${short(stream.rate)}/s`;

export const minus = (a, b) => (Array.isArray(a) ? [a[0] - b[0], a[1] - b[1]] : a - b);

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
  const digits = Math.ceil(Math.log10(magnitude(a) / magnitude(minus(a, b)))) + 2;
  return [a, b].map((value) => number(value, digits > 3 ? Math.min(digits, 12) : 3));
}

/** Each condition's name, and the class that colours it. */
export const CONDITIONS = {
  quarantined: { name: "Quarantined", tone: "bad" },
  alarm: { name: "Alarm", tone: "bad" },
  changed: { name: "Changed", tone: "warn" },
  silent: { name: "Silent", tone: "warn" },
  off_baseline: { name: "Off baseline", tone: "warn" },
  warming_up: { name: "Warming up", tone: "busy" },
  normal: { name: "Normal", tone: "good" },
  tracking: { name: "Tracking", tone: "good" },
};
