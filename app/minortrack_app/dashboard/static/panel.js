// A titled card, and the feed that keeps cards up to date.

import { ask } from "./api.js";
import { html, patch } from "./dom.js";
import { sentence } from "./format.js";

const REST_PER_WORK = 5;
const TRIFLING_MS = 1000;

export class Panel {
  body = html("div.body", { hidden: true });
  #message = html("p.placeholder", "Loading…");

  constructor(title, subtitle, ...controls) {
    const words = html("div", html("h2", title), html("p.note", subtitle));
    const header = html("header", words, controls);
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
 * Draws the answer to one call, whenever the stream or the request has changed.
 * `obstacle(stream)` may give a reason not to ask, which the panels then show.
 */
export class Feed {
  #stream;
  #drawn = {};
  #restUntil = 0;
  #isBusy = false;

  constructor({ path, panels, draw, request = () => ({}), obstacle = () => null }) {
    Object.assign(this, { path, panels: Object.values(panels), draw, request, obstacle });
  }

  async update(stream = this.#stream) {
    this.#stream = stream;
    const reason = this.obstacle(stream);
    if (reason) return this.#say(reason);
    const request = JSON.stringify(this.request());
    const version = JSON.stringify([stream.n_samples, stream.updated, stream.cursor]);
    const isDue = version !== this.#drawn.version && performance.now() >= this.#restUntil;
    if (this.#isBusy || !(isDue || request !== this.#drawn.request)) return;

    this.#isBusy = true;
    const start = performance.now();
    const outcome = await ask(stream.id, this.path, this.request()).catch((error) => error);
    this.#isBusy = false;
    if (outcome.code === "unreachable" && this.#drawn.version) return; // keep what is known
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
