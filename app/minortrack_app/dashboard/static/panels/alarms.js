// Alarm events, newest first, with the channels behind each.

import { choice, html } from "../dom.js";
import { apart, clock, count, counted, number, percent } from "../format.js";
import { Feed, Panel } from "../panel.js";

const SIGNALS = [
  ["Alarms", "alarm"],
  ["Off baseline", "off_baseline"],
];
const ORDERS = [
  ["Latest", false],
  ["Strongest", true],
];
const MOST_SHOWN = 100;
const MOST_FETCHED = 1000;
const LEAST_SHARE = 0.05;
const FLICKER_PEAK = 1.2;

export function alarmsPanel({ config }) {
  let [signal, byPeak] = ["alarm", false];
  const signals = choice("Signal", SIGNALS, (chosen) => {
    signal = chosen;
    feed.update();
  });
  const orders = choice("Order", ORDERS, (chosen) => {
    byPeak = chosen;
    feed.update();
  });
  const controls = html("div.controls", signals, orders);
  const panels = { alarms: new Panel("Events", "With suspects", controls) };

  function draw({ events: all, next }) {
    const events = foldFlickers(all, config.monitor.smoothing * config.hop);
    if (!events.length) return panels.alarms.say("None so far.");
    if (byPeak) events.sort((a, b) => b.peak - a.peak);
    const isCut = next !== null || events.length > MOST_SHOWN;
    const items = events.slice(0, MOST_SHOWN).map(item);
    const cut = isCut && html("li.note", `Only ${MOST_SHOWN} are shown.`);
    panels.alarms.fill(html("ol.events", { tabindex: 0 }, items, cut));
  }
  const request = () => ({ query: { signal, limit: byPeak ? MOST_FETCHED : MOST_SHOWN } });
  const feed = new Feed({ path: "/alarms", request, panels, draw });
  return { panels, feed };
}

/** A fading score may graze the limit again within its smoothing. That is no new fault. */
function foldFlickers(newestFirst, smoothing) {
  const kept = [];
  for (const event of newestFirst.toReversed()) {
    const cause = kept[0];
    const isSoonOver = cause && event.end !== null && event.end - cause.end <= smoothing;
    if (isSoonOver && event.peak < Math.min(FLICKER_PEAK, cause.peak)) cause.flickers += 1;
    else kept.unshift({ ...event, flickers: 0 });
  }
  return kept;
}

function item(event) {
  const flickers = event.flickers ? `, ${counted(event.flickers, "flicker")}` : "";
  const tone = event.signal === "alarm" ? "bad" : "warn";
  const length = event.end === null ? "" : ` for ${counted(event.end - event.start, "sample")}`;
  const channels = event.top_channels.filter(
    ({ share }, i) => i === 0 || (i < 3 && share >= LEAST_SHARE),
  );
  return html(
    `li.${tone}`,
    html(
      "p",
      html("strong", event.suspect),
      html("span", verdict(event)),
      event.end === null && html(`span.badge.${tone}`, "Ongoing"),
      html("span.peak", `${number(event.peak)}× limit`),
    ),
    html(
      "p.note",
      html("span", `${clock(event.start_time)}, from ${count(event.start)}${length}${flickers}`),
      channels.map(({ channel, share }) =>
        html("span.share", { style: `--share: ${percent(share)}` }, `${channel} ${percent(share)}`),
      ),
    ),
  );
}

function verdict({ reading, estimate }) {
  if (reading === null || estimate === null) return "";
  const [read, expected] = apart(reading, estimate);
  return `read ${read}, expected ${expected}`;
}
