// Times in words, in the zone that the reader chose: the browser's own, or UTC.

const ZONE_KEY = "minortrack.zone";

export const OWN_ZONE = new Intl.DateTimeFormat().resolvedOptions().timeZone;
export const zone = localStorage.getItem(ZONE_KEY) === "UTC" ? "UTC" : OWN_ZONE;

// Swedish dates are ISO 8601's, which read the same in every country.
const digits = new Intl.DateTimeFormat("sv", {
  timeZone: zone,
  dateStyle: "short",
  timeStyle: "medium",
});
const zoneNames = new Intl.DateTimeFormat("en", { timeZone: zone, timeZoneName: "short" });

export function chooseZone(name) {
  localStorage.setItem(ZONE_KEY, name);
  location.reload();
}

/** As in "2026-03-14 14:30:00 UTC". A fine time also has its milliseconds. */
export function when(seconds, isFine = false) {
  const date = new Date(Math.round(1000 * seconds));
  const fraction = isFine ? date.toISOString().slice(-5, -1) : "";
  const name = zoneNames.formatToParts(date).find(({ type }) => type === "timeZoneName").value;
  return `${digits.format(date)}${fraction} ${name}`;
}

export function duration(seconds) {
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
  ].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Number((seconds / size).toPrecision(seconds < 100 * size ? 2 : 3))} ${unit}`;
}
