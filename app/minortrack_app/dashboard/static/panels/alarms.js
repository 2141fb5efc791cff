// A stream's events, with the channels behind each.

import { choice, html } from "../dom.js";
import { apart, clock, count, counted, number, percent } from "../format.js";
import { Feed, Panel } from "../panel.js";

const SIGNALS = {
  alarm: ["Alarm", "bad"],
  off_baseline: ["Off baseline", "warn"],
  sensor: ["Sensor", "bad"],
};
const SELECTIONS = [
  ["Latest", {}],
  ["Strongest", { order: "strongest" }],
  ["Pending", { pending: true }],
];
const MOST_SHOWN = 100;
const MOST_NAMED = 5;

export function alarmsPanel() {
  let selection = {};
  const selections = choice("Events to show", SELECTIONS, (chosen) => {
    selection = chosen;
    feed.update();
  });
  const panels = { alarms: new Panel("Events", "With suspects", html("div.controls", selections)) };

  function draw({ events, next }) {
    if (!events.length) return panels.alarms.say(selection.pending ? "None." : "None so far.");
    const cut = next !== null && html("li.note", `Only ${MOST_SHOWN} are shown.`);
    panels.alarms.fill(html("ol.events", { tabindex: 0 }, events.map(item), cut));
  }
  const request = () => ({ query: { ...selection, limit: MOST_SHOWN } });
  const feed = new Feed({ path: "/alarms", request, panels, draw });
  return { panels, feed };
}

function item(event) {
  const [signal, tone] = SIGNALS[event.signal];
  const isSensor = event.signal === "sensor";
  const length = event.end === null ? "" : ` for ${counted(event.end - event.start, "sample")}`;
  const facts = [
    signal,
    clock(event.start_time),
    `from ${count(event.start)}${length}`,
    event.outcome === "recovered" && "recovered",
    event.acknowledged !== null && "acknowledged",
  ];
  const shares = event.top_channels.filter(({ channel }) => event.suspects.includes(channel));
  return html(
    `li.${tone}`,
    html(
      "p",
      html("strong", names(event.suspects, isSensor ? ", " : " or ")),
      html("span", isSensor ? sensorFault(event) : verdict(event)),
      event.end === null && html(`span.badge.${tone}`, "Ongoing"),
      event.outcome === "persisted" && html("span.badge.warn", "Persisted"),
      !isSensor && html("span.peak", `${number(event.peak)}× limit`),
    ),
    html(
      "p.note",
      html("span", facts.filter(Boolean).join(", ")),
      !isSensor && shares.map(share),
    ),
  );
}

const share = ({ channel, share }) =>
  html("span.share", { style: `--share: ${percent(share)}` }, `${channel} ${percent(share)}`);

function names(suspects, separator) {
  const rest = suspects.length - MOST_NAMED;
  return [...suspects.slice(0, MOST_NAMED), ...(rest > 0 ? [`${rest} more`] : [])].join(separator);
}

const sensorFault = ({ reading }) =>
  reading === null ? "no values" : `frozen at ${number(reading, 6)}`;

function verdict({ reading, estimate }) {
  if (reading === null || estimate === null) return "";
  const [read, expected] = apart(reading, estimate);
  return `read ${read}, expected ${expected}`;
}
