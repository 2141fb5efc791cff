// An event in words, and as a row of a list.

import { link } from "./address.js";
import { html } from "./dom.js";
import { apart, counted, listed, number } from "./format.js";
import { acknowledgeButton } from "./operator.js";
import { duration, when } from "./time.js";

export const SIGNALS = {
  alarm: { name: "Alarm", tone: "bad" },
  sensor: { name: "Sensor fault", tone: "bad" },
  off_baseline: { name: "Off baseline", tone: "warn" },
};
export const ACTIONS = {
  acknowledge: "Acknowledged",
  rebaseline: "New normal",
  sensitivity: "Sensitivity",
};
const MOST_NAMED = 4;

/** All the channels of a sensor event are faulty, but only one of an alarm's need be. */
export function suspects({ signal, suspects }) {
  const names = suspects.length > MOST_NAMED ? [...suspects.slice(0, 3), "others"] : suspects;
  const type = signal === "sensor" ? "conjunction" : "disjunction";
  return new Intl.ListFormat("en-GB", { type }).format(names);
}

export function verdict({ signal, suspects, reading, estimate }) {
  const subject = suspects.length > 1 ? `${suspects[0]} ` : "";
  if (signal === "sensor")
    return subject + (reading === null ? "gave no values" : `froze at ${number(reading, 6)}`);
  if (reading === null || estimate === null) return "";
  const [read, expected] = apart(reading, estimate);
  return `${subject}read ${read}, expected ${expected}`;
}

export const strength = ({ signal, peak }) => signal !== "sensor" && `peak score ${number(peak)}`;

export function outcome({ outcome, signal }) {
  const [name, tone] = {
    null: ["Ongoing", SIGNALS[signal].tone],
    persisted: ["Persisted", "warn"],
    recovered: ["Recovered", "plain"],
  }[outcome];
  return { name, badge: html(`span.badge.${tone}`, name) };
}

/** How long it lasted, if it has ended. The events of the fleet's list do not say. */
export function length({ start, end, start_time, end_time }) {
  if (!end) return null;
  const samples = counted(end - start, "sample");
  return end_time > start_time ? `${duration(end_time - start_time)}, ${samples}` : samples;
}

/** `heading` goes above the rest, as the stream's name does in the fleet's list. */
export function eventRow(stream, event, heading = null) {
  const { name, tone } = SIGNALS[event.signal];
  const facts = listed(name, strength(event), when(event.start_time), length(event));
  const words = html(
    "a",
    { href: link({ stream, event: event.id }) },
    heading && html("p.stream", heading),
    html("p", html("strong", suspects(event)), " ", verdict(event)),
    html("p.note", facts),
  );
  const action = event.acknowledged
    ? html("span.note", "Acknowledged")
    : acknowledgeButton(stream, event.id);
  const attributes = { "data-key": `${stream}/${event.id}` };
  return html(`li.${tone}`, attributes, words, html("div.side", outcome(event).badge, action));
}
