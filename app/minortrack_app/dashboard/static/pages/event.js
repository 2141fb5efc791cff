// One event: what its suspects read, what was expected of them, and the laws that broke.

import { here, link } from "../address.js";
import { ask } from "../api.js";
import { equation, html, patch } from "../dom.js";
import { SIGNALS, length, outcome, strength, suspects, verdict } from "../events.js";
import { CONDITIONS, count, listed, number, percent } from "../format.js";
import { acknowledgeButton, readOnlyNote, showFailure } from "../operator.js";
import { Panel } from "../panel.js";
import { historyFeed } from "../panels/history.js";
import { RecordingPanels } from "../panels/recording.js";
import { when } from "../time.js";

const LEAST_CONTEXT = 200; // samples on each side of the event
const LEAST_SHARE = 0.005;

export class EventPage {
  #trail = html("nav.trail");
  #header = html("header");
  #notices = html("div");
  #recording = new RecordingPanels();
  #laws = new Panel("Broken laws", "The left side minus the right side, at the peak");
  #shares = new Panel("Channels", "Each one's share of the peak");
  #panels = html("div.panels", this.#laws.element, this.#shares.element);
  element = html(
    "div",
    this.#trail,
    this.#header,
    this.#notices,
    html("div.section", this.#recording.element),
    html("div.section", this.#panels),
  );
  #history = null;
  #context;
  #loaded = [];

  constructor(stream, id) {
    Object.assign(this, { stream, id });
  }

  /** A recording can be large, so it is fetched only while it may have changed. */
  async load() {
    const stream = await ask(this.stream, "", { seconds: 10 });
    const [before, event] = this.#loaded;
    const isSame = (key) => stream[key] === before?.[key];
    const isWhole = event?.recording?.complete && stream.n_samples >= before.n_samples;
    const isCurrent = isSame("incarnation") && isSame("cursor") && (isWhole || isSame("n_samples"));
    const path = `/alarms/${this.id}`;
    this.#loaded = [stream, isCurrent ? event : await ask(this.stream, path, { seconds: 10 })];
    return this.#loaded;
  }

  draw([stream, event]) {
    const { range } = here();
    const zoom = range.start === undefined ? null : range;
    this.#context = zoom ?? surroundings(event, stream);
    this.#drawHeading(stream, event, zoom);
    this.#recording.draw(event, zoom);
    this.#drawLaws(event);
    const blamed = event.top_channels.filter(({ share }) => share >= LEAST_SHARE);
    this.#shares.fill(html("ol.shares", blamed.map(share)));
    if (!this.#history) {
      this.#history = historyFeed(stream, { only: "Score", request: () => this.#context });
      this.#panels.append(this.#history.panels[0].element);
    }
    if (!document.hidden) this.#history.update(stream);
    return `${outcome(event).name}: ${this.stream}, event ${this.id}`;
  }

  close() {
    this.#recording.close();
    this.#history?.close();
  }

  #drawHeading(stream, event, zoom) {
    const condition = CONDITIONS[stream.condition];
    patch(
      this.#trail,
      html("a", { href: "#" }, "Fleet"),
      html("a", { href: link({ stream: this.stream }) }, this.stream),
      html(`span.state.${condition.tone}`, condition.name),
    );
    const facts = listed(
      `Event ${this.id}`,
      `from ${when(event.start_time)}, sample ${count(event.start)}`,
      length(event),
      strength(event),
      event.acknowledged && `acknowledged ${when(event.acknowledged)}`,
    );
    const heading = html(
      "div.heading",
      html("h1", `${SIGNALS[event.signal].name}: ${suspects(event)}`),
      outcome(event).badge,
      html("p.verdict", verdict(event)),
      html("p.note", facts),
    );
    const inHistory = link({ stream: this.stream, query: this.#context });
    const download = { "data-key": "download", onclick: () => this.#download().catch(showFailure) };
    const controls = html(
      "div.controls",
      zoom && html("a.button", { href: link({ stream: this.stream, event: this.id }) }, "Zoom out"),
      html("a.button", { href: inHistory }, "Show in history"),
      event.recording && html("button", download, "Download CSV"),
      !event.acknowledged && acknowledgeButton(this.stream, this.id),
    );
    patch(this.#header, heading, controls);
    patch(this.#notices, readOnlyNote());
  }

  #drawLaws({ laws }) {
    if (!laws.length) return this.#laws.say("No law is known to have broken.");
    const item = (law) =>
      html("li", equation(law.equation), html("strong.bad", `off by ${number(law.residual)}`));
    this.#laws.fill(html("ul.broken", laws.map(item)));
  }

  /** A plain link could not carry the token. */
  async #download() {
    const file = await ask(this.stream, `/alarms/${this.id}/recording.csv`, { isFile: true });
    const href = URL.createObjectURL(file);
    html("a", { href, download: `${this.stream}-event-${this.id}.csv` }).click();
    URL.revokeObjectURL(href);
  }
}

function surroundings({ start, end }, { n_samples, config }) {
  const last = end ?? n_samples;
  const margin = Math.max(LEAST_CONTEXT * config.hop, last - start);
  return { start: Math.max(start - margin, 0), end: last + margin };
}

const share = ({ channel, share }) =>
  html(
    "li",
    html("span", channel),
    html("span.note", percent(share)),
    html("div.bar", { style: `width: ${percent(share)}` }),
  );
