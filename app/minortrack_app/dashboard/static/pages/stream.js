// One stream: its condition, events and laws, then its plots, then its model.

import { ask } from "../api.js";
import { html, patch } from "../dom.js";
import { CONDITIONS, count, counted, listed, rate, sentence } from "../format.js";
import { readOnlyNote, rebaselineButton, sensitivityButton } from "../operator.js";
import { atomsFeed } from "../panels/atoms.js";
import { directionsFeed } from "../panels/directions.js";
import { eventsFeed } from "../panels/events.js";
import { historyFeed } from "../panels/history.js";
import { lawsFeed } from "../panels/laws.js";
import { rangeControls } from "../panels/range.js";
import { relationsFeed } from "../panels/relations.js";
import { when } from "../time.js";

export class StreamPage {
  #header = html("header");
  #notices = html("div", { role: "status" });
  #range = html("div.controls");
  #sections = html("div");
  element = html(
    "div",
    html("nav.trail", html("a", { href: "#" }, "Fleet")),
    this.#header,
    this.#notices,
    this.#sections,
  );
  #feeds = [];
  #shape;

  constructor(id) {
    this.id = id;
  }

  load() {
    return ask(this.id, "", { seconds: 10 });
  }

  draw(stream) {
    const { name, tone } = CONDITIONS[stream.condition];
    const shape = JSON.stringify([stream.incarnation, stream.config, stream.fault]);
    if (shape !== this.#shape) this.#build(stream);
    this.#shape = shape;
    const heading = [html("h1", this.id), html(`span.badge.${tone}`, name), facts(stream)];
    const isMonitored = stream.config.monitor && !stream.fault;
    const buttons = isMonitored && [sensitivityButton(stream), rebaselineButton(stream)];
    patch(this.#header, html("div.heading", heading), html("div.controls", buttons));
    patch(this.#notices, readOnlyNote(), notices(stream));
    patch(this.#range, rangeControls(stream));
    if (!document.hidden) for (const feed of this.#feeds) feed.update(stream);
    return `${name}: ${this.id}`;
  }

  close() {
    for (const feed of this.#feeds) feed.close?.();
  }

  #build(stream) {
    this.close();
    this.#feeds = [];
    this.#header.replaceChildren(); // Its buttons know the old configuration.
    this.#sections.replaceChildren();
    if (stream.fault) return;
    const { dtype, window, dim, monitor, dictionary } = stream.config;
    const mayBeAnArray = dtype === "complex" && window === 1 && dim > 1;
    this.#section(null, [
      monitor && eventsFeed(stream),
      mayBeAnArray && directionsFeed(stream),
      dim > 1 && !stream.config.array && lawsFeed(stream),
    ]);
    this.#section(html("header.sticky", html("h2", "Over time"), this.#range), [
      historyFeed(stream),
    ]);
    this.#section(html("header", html("h2", "Model")), [
      relationsFeed(stream),
      dictionary && atomsFeed(stream),
    ]);
  }

  #section(header, wanted) {
    const feeds = wanted.filter(Boolean);
    const panels = feeds.flatMap((feed) => feed.panels.map((panel) => panel.element));
    this.#feeds.push(...feeds);
    this.#sections.append(html("div.section", header, html("div.panels", panels)));
  }
}

function facts(stream) {
  const { config, n_samples, n_imputed, time } = stream;
  const words = listed(
    counted(config.dim, config.dtype === "complex" ? "complex channel" : "channel"),
    config.window > 1 && `windows of ${count(config.window)}`,
    counted(n_samples, "sample"),
    n_imputed > 0 && `${counted(n_imputed, "value")} filled in`,
    rate(stream),
    time !== null && `latest at ${when(time)}`,
  );
  return html("p.note", words);
}

function notices({ id, config, fault, warmup, changed, silent, updated }) {
  if (fault) {
    const remedy = `Save it with "minortrack export ${id}", then reset or delete it.`;
    return [html("p.banner.bad", `${sentence(fault)} ${remedy}`)];
  }
  const persisted =
    "A change persisted, and the monitor has learned it. Acknowledge its event once you have " +
    "looked, or accept a new normal if the change was meant.";
  const left = warmup.monitor_remaining;
  const learning = ({ warmup: max }) => [
    `Learning what is normal. Alarms begin after ${counted(left * config.hop, "more sample")}.`,
    html("progress", { max, value: max - left, "aria-label": "Warm-up" }),
  ];
  return [
    silent && html("p.banner.warn", `No data since ${when(updated)}.`),
    changed && html("p.banner.warn", persisted),
    left > 0 && html("p.banner.busy", learning(config.monitor)),
  ];
}
