// One stream: its heading, and the panels that its configuration calls for.

import { ask } from "./api.js";
import { choice, html, patch } from "./dom.js";
import { clock, count, counted, rate, sentence, status } from "./format.js";
import { alarmsPanel } from "./panels/alarms.js";
import { atomsPanel } from "./panels/atoms.js";
import { directionsPanel } from "./panels/directions.js";
import { historyPanels } from "./panels/history.js";
import { lawsPanel } from "./panels/laws.js";
import { relationPanels } from "./panels/relations.js";

const SPANS = [
  ["All", null],
  ["100K", 100_000],
  ["10K", 10_000],
  ["1K", 1000],
];
const ORDER =
  "directions laws score alarms relations loadings residual cosines error atoms".split(" ");

export class StreamPage {
  #heading = html("div.heading");
  #notice = html("div", { role: "status" });
  #grid = html("div.panels");
  #controls;
  #parts = [];
  #stream = null;
  #view = { last: null };
  #isBusy = false;
  #isPaused = false;
  #isClosed = false;

  constructor(id, container) {
    this.id = id;
    const spans = choice("Samples to plot", SPANS, (last) => {
      this.#view.last = last;
      this.#update();
    });
    const pause = html("button", { onclick: () => this.#togglePause(pause) }, "Pause");
    this.#controls = html("div.controls", { hidden: true }, spans, pause);
    container.replaceChildren(
      html("header", this.#heading, this.#controls),
      this.#notice,
      this.#grid,
    );
  }

  async refresh() {
    if (this.#isBusy || this.#isPaused) return;
    this.#isBusy = true;
    const outcome = await ask(this.id, "").catch((error) => error);
    this.#isBusy = false;
    if (this.#isClosed || this.#isPaused) return;
    if (outcome instanceof Error) this.#showFailure(outcome);
    else this.#show(outcome);
  }

  close() {
    this.#isClosed = true;
    this.#build(null);
    this.#grid.parentNode.replaceChildren();
    document.title = "minortrack";
  }

  #show(stream) {
    const usable = stream.state === "quarantined" ? null : stream;
    if (usable?.incarnation !== this.#stream?.incarnation) this.#build(usable);
    this.#stream = usable;
    const [words, tone] = status(stream);
    document.title = `${stream.id}: ${words} · minortrack`;
    patch(this.#heading, html("h1", stream.id), html(`span.badge.${tone}`, words), facts(stream));
    patch(this.#notice, notice(stream));
    this.#update();
  }

  #showFailure(error) {
    if (["not_found", "invalid_request"].includes(error.code)) this.#build(null);
    if (!this.#stream) patch(this.#heading, html("h1", this.id));
    patch(this.#notice, html("p.banner.warn", sentence(error.message)));
  }

  #build(stream) {
    for (const part of this.#parts) part.close?.();
    this.#stream = stream;
    this.#parts = [];
    this.#controls.hidden = !stream;
    this.#grid.replaceChildren();
    if (!stream) return;
    const { dtype, window, dim, monitor, dictionary } = stream.config;
    const mayBeAnArray = dtype === "complex" && window === 1 && dim > 1;
    this.#parts = [
      historyPanels(stream, this.#view),
      dim > 1 && !mayBeAnArray && lawsPanel(),
      relationPanels(stream),
      monitor && alarmsPanel(),
      mayBeAnArray && directionsPanel(stream),
      dictionary && atomsPanel(stream),
    ].filter(Boolean);
    const panels = Object.assign({}, ...this.#parts.map((part) => part.panels));
    this.#grid.append(...ORDER.flatMap((name) => panels[name]?.element ?? []));
  }

  #update() {
    for (const part of this.#parts) part.feed.update(this.#stream);
  }

  #togglePause(button) {
    this.#isPaused = !this.#isPaused;
    button.textContent = this.#isPaused ? "Resume" : "Pause";
    button.classList.toggle("primary", this.#isPaused);
  }
}

function facts({ config, n_samples, n_imputed, updated, ...stream }) {
  const items = [
    counted(config.dim, config.dtype === "complex" ? "complex channel" : "channel"),
    config.window > 1 && `windows of ${count(config.window)}`,
    counted(n_samples, "sample"),
    n_imputed > 0 && `${counted(n_imputed, "value")} filled in`,
    rate(stream.rate),
    updated && `latest at ${clock(updated)}`,
  ];
  return html("p.note", items.filter(Boolean).join(" · "));
}

function notice({ id, config, fault, warmup, changed, silent, updated }) {
  if (fault) {
    const remedy = `Save it with "minortrack export ${id}", then reset or delete it.`;
    return html("p.banner.bad", `${sentence(fault)} ${remedy}`);
  }
  const warnings = [
    silent && `No data since ${clock(updated)}.`,
    changed && `A change has persisted. "minortrack acknowledge ${id}" marks it as seen.`,
  ].filter(Boolean);
  if (warnings.length) return html("p.banner.warn", warnings.join(" "));
  if (!warmup.monitor_remaining) return null;
  const [max, left] = [config.monitor.warmup, warmup.monitor_remaining];
  return html(
    "p.banner.busy",
    `Learning what is normal. Alarms begin after ${counted(left * config.hop, "more sample")}.`,
    html("progress", { max, value: max - left, "aria-label": "Warm-up" }),
  );
}
