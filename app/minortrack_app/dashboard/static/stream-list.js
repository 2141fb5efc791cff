// Every stream with its state and rate, a page at a time.

import { call } from "./api.js";
import { byId, html, patch } from "./dom.js";
import { rate, status } from "./format.js";

const PAGE_SIZE = 50;

export class StreamList {
  #cursors = []; // the `after` of each page up to the one shown, but the first
  #next = null;

  constructor(onTurn) {
    byId("previous").onclick = () => {
      this.#cursors.pop();
      onTurn();
    };
    byId("next").onclick = () => {
      if (this.#next !== this.#cursors.at(-1)) this.#cursors.push(this.#next);
      onTurn();
    };
  }

  async fetch() {
    const query = { limit: PAGE_SIZE, after: this.#cursors.at(-1) };
    const listing = await call("", { query, seconds: 10 });
    const isPastTheEnd = !listing.streams.length && this.#cursors.pop();
    return isPastTheEnd ? this.fetch() : listing;
  }

  draw({ streams, next }, currentId) {
    this.#next = next;
    byId("next").hidden = !next;
    byId("previous").hidden = !this.#cursors.length;
    patch(
      byId("streams"),
      streams.map((stream) => item(stream, stream.id === currentId)),
    );
  }
}

function item(stream, isCurrent) {
  const [words, tone] = status(stream);
  const link = html(
    "a",
    { href: `#${stream.id}`, title: stream.id, "aria-current": isCurrent && "page" },
    html("strong", stream.id),
    html(`span.state.${tone}`, words),
    html("span.note", rate(stream.rate)),
  );
  return html("li", link);
}
