// A stream's events.

import { ask } from "../api.js";
import { choice, html, patch } from "../dom.js";
import { eventRow } from "../events.js";
import { count } from "../format.js";
import { acknowledgeButton } from "../operator.js";
import { Feed, Panel } from "../panel.js";

const SELECTIONS = [
  ["Latest", {}],
  ["Strongest", { order: "strongest" }],
  ["Pending", { pending: true }],
];
const FIRST_SHOWN = 5;
const MOST_SHOWN = 1000;

export function eventsFeed({ id }) {
  const panel = new Panel("Events");
  let selection = SELECTIONS[0][1];
  let limit = FIRST_SHOWN;
  let nUnacknowledged = 0;

  function choose(chosen, n = FIRST_SHOWN) {
    [selection, limit] = [chosen, Math.min(n, MOST_SHOWN)];
    feed.update();
  }
  function version(stream) {
    nUnacknowledged = stream.n_unacknowledged;
    return JSON.stringify([stream.n_samples, stream.cursor]);
  }
  function draw({ events, next }) {
    patch(panel.subtitle, nUnacknowledged > 0 && `${count(nUnacknowledged)} unacknowledged`);
    patch(panel.controls, choice("Events to show", SELECTIONS, selection, choose));
    if (!events.length) return panel.say(selection.pending ? "None." : "None so far.");
    const more = html("button", { onclick: () => choose(selection, 4 * limit) }, "Show more");
    const buttons = [
      next !== null && limit < MOST_SHOWN && more,
      nUnacknowledged > 1 && acknowledgeButton(id),
    ];
    const rows = events.map((event) => eventRow(id, event));
    panel.fill(html("ol.events", rows), html("div.controls.more", buttons));
  }
  const feed = new Feed({
    panels: [panel],
    request: () => ({ ...selection, limit }),
    load: (query) => ask(id, "/alarms", { query }),
    version,
    draw,
  });
  return feed;
}
