// A titled card, and the feed that keeps cards up to date.

import { html, patch } from "./dom.js";
import { sentence } from "./format.js";

const REST_PER_WORK = 5;
const TRIFLING_MS = 1000;

export class Panel {
  body = html("div.body", { hidden: true });
  controls = html("div.controls");
  #message = html("p.placeholder", "Loading…");

  constructor(title, subtitle = "") {
    this.subtitle = html("p.note", subtitle);
    const header = html("header", html("div", html("h2", title), this.subtitle), this.controls);
    this.element = html("section.panel", { "aria-label": title }, header, this.#message, this.body);
  }

  /** Show a message in place of the body, or with none, the body. */
  say(message = "") {
    patch(this.#message, message);
    this.#message.hidden = !message;
    this.body.hidden = Boolean(message);
  }

  fill(...children) {
    this.say();
    patch(this.body, ...children);
  }
}

/**
 * Calls `draw` with what `load(request())` gives, whenever the request or the stream's `version`
 * has changed. `obstacle(stream)` may give a reason not to ask, which the panels then show.
 */
export class Feed {
  #stream;
  #drawn = {};
  #restUntil = 0;
  #isBusy = false;

  request = () => null;
  obstacle = () => null;
  version = (stream) => JSON.stringify([stream.n_samples, stream.updated, stream.cursor]);

  constructor(parts) {
    Object.assign(this, parts);
  }

  async update(stream = this.#stream) {
    this.#stream = stream;
    const reason = this.obstacle(stream);
    if (reason) return this.#say(reason);
    const [request, version] = [JSON.stringify(this.request()), this.version(stream)];
    const isDue = version !== this.#drawn.version && performance.now() >= this.#restUntil;
    if (this.#isBusy || !(isDue || request !== this.#drawn.request)) return;

    this.#isBusy = true;
    const start = performance.now();
    const outcome = await this.load(this.request()).catch((error) => error);
    this.#isBusy = false;
    if (outcome.isOutage && this.#drawn.version) return; // What is known stays.
    if (outcome instanceof Error) return this.#say(sentence(outcome.message));
    this.draw(outcome);
    this.#drawn = { version, request };
    // Watching a large model must not take the server's time from its samples.
    const work = performance.now() - start;
    this.#restUntil = start + work + REST_PER_WORK * work - TRIFLING_MS;
    if (request !== JSON.stringify(this.request())) this.update();
  }

  #say(message) {
    this.#drawn = {};
    for (const panel of this.panels) panel.say(message);
  }
}

export const untilTracking = ({ warmup }) =>
  !warmup.tracker_ready && "Warming up: the tracker needs more samples than it has channels.";
