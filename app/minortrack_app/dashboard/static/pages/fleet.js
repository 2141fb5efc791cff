// The first screen: every stream, with what needs attention first.

import { here, link } from "../address.js";
import { call } from "../api.js";
import { html, patch } from "../dom.js";
import { eventRow } from "../events.js";
import { CONDITIONS, count, counted, listed, rate } from "../format.js";
import { readOnlyNote } from "../operator.js";
import { Panel } from "../panel.js";
import { when } from "../time.js";
import { welcome } from "./welcome.js";

const PAGE_SIZE = 50;
const FIRST_EVENTS = 6;
const MOST_EVENTS = 100;
const TYPING_MS = 200;
const TROUBLES = {
  quarantined: "quarantined",
  alarm: "in alarm",
  changed: "changed",
  silent: "silent",
  off_baseline: "off baseline",
};

export class FleetPage {
  #search = html("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search streams",
  });
  #counts = html("nav.counts", { "aria-label": "Conditions" });
  #events = new Panel("Unacknowledged events");
  #streams = new Panel("Streams", "The most pressing first");
  #fleet = html(
    "div",
    { hidden: true },
    html("header", html("div.heading", html("h1", "Fleet")), this.#search),
    this.#counts,
    html("div.panels.fleet", this.#events.element, this.#streams.element),
  );
  #welcome = welcome();
  element = html("div", this.#fleet, this.#welcome);
  #typing = null;
  #shownAfter;

  constructor() {
    this.#search.oninput = () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => {
        this.#typing = null;
        // Back does not step through each letter.
        location.replace(changed({ search: this.#search.value, after: null }));
      }, TYPING_MS);
    };
  }

  async load() {
    const { query } = here();
    const search = query.search?.trim();
    const condition = Object.hasOwn(CONDITIONS, query.condition) ? query.condition : null;
    const limit = query.events ? MOST_EVENTS : FIRST_EVENTS;
    const selection = { search, condition, after: query.after, order: "condition" };
    const listing = await call("/streams", {
      query: { ...selection, limit: PAGE_SIZE },
      seconds: 10,
    });
    const unseen = await call("/unacknowledged", { query: { search, limit }, seconds: 10 });
    return { listing, unseen, query };
  }

  draw({ listing, unseen, query }) {
    const total = Object.values(listing.counts).reduce((sum, n) => sum + n);
    this.#fleet.hidden = total === 0;
    this.#welcome.hidden = total > 0;
    if (this.#typing === null) this.#search.value = query.search ?? "";
    patch(this.#counts, tiles(listing.counts, total, query.condition));
    this.#drawStreams(listing, query);
    this.#drawEvents(unseen, query);
    return title(listing.counts, total);
  }

  close() {
    clearTimeout(this.#typing);
  }

  #drawStreams({ streams, next }, { after }) {
    const pages = html(
      "div.controls.more",
      after && html("a.button", { href: changed({ after: null }) }, "First"),
      next && html("a.button", { href: changed({ after: next }) }, "Next"),
    );
    const rows = html("ol.streams", streams.map(streamRow));
    this.#streams.fill(streams.length ? rows : html("p.placeholder", "No stream matches."), pages);
    if (after !== this.#shownAfter) this.#streams.element.scrollIntoView();
    this.#shownAfter = after;
  }

  #drawEvents({ events, count: total }, query) {
    const cut = total > events.length;
    const subtitle = cut ? `${events.length} of ${count(total)}, at most 3 of a stream` : "";
    patch(this.#events.subtitle, subtitle);
    if (!events.length) return this.#events.say("None.");
    const more = html("a.button", { href: changed({ events: "more" }) }, "Show more");
    const rows = events.map(({ stream, event }) => eventRow(stream, event, stream));
    const isFull = cut && !query.events && events.length === FIRST_EVENTS;
    this.#events.fill(readOnlyNote(), html("ol.events", rows), isFull && html("div.more", more));
  }
}

const changed = (query) => link({ query: { ...here().query, ...query } });

function tiles(counts, total, chosen) {
  const tile = (condition, { name, tone }, n) =>
    html(
      `a.${n ? tone : "plain"}`,
      {
        href: changed({ condition, after: null }),
        "aria-current": condition === chosen && "true",
        "data-key": name,
      },
      html("strong", count(n)),
      " ",
      html("span", name),
    );
  const shown = Object.keys(counts).filter((key) => counts[key] || ["alarm", chosen].includes(key));
  return [
    ...shown.map((condition) => tile(condition, CONDITIONS[condition], counts[condition])),
    tile(undefined, { name: "All", tone: "plain" }, total),
  ];
}

function streamRow(stream) {
  const { name, tone } = CONDITIONS[stream.condition];
  const facts = listed(
    stream.silent ? `No data since ${when(stream.updated)}` : counted(stream.n_samples, "sample"),
    rate(stream),
    stream.n_unacknowledged && `${count(stream.n_unacknowledged)} unacknowledged`,
  );
  const row = html(
    "a",
    { href: link({ stream: stream.id }) },
    html(`span.state.${tone}`, name),
    html("p", html("strong", stream.id), html("span.note", facts)),
  );
  return html("li", { "data-key": stream.id }, row);
}

function title(counts, total) {
  const troubles = Object.keys(TROUBLES).filter((condition) => counts[condition]);
  const words = troubles.map((condition) => `${count(counts[condition])} ${TROUBLES[condition]}`);
  return words.join(", ") || (total ? `${counted(total, "stream")}, no alarms` : "No streams");
}
