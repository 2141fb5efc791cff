// Which samples a stream's plots show. Pausing pins their end, and all else stays live.

import { go, here } from "../address.js";
import { choice, html } from "../dom.js";
import { count } from "../format.js";

const SPANS = [
  ["All", null],
  ["100K", 100_000],
  ["10K", 10_000],
  ["1K", 1000],
];

export function rangeControls({ n_samples }) {
  const { start, end, last } = here().range;
  const isZoomed = start !== undefined;
  // The buttons outlast this call, so they read the address when they are pressed.
  const choose = (span) => go({ last: span, end: here().range.end });
  const toggle = ({ target }) => {
    const { end, last } = here().range;
    go({ last, end: end ? null : target.value });
  };
  const words = isZoomed ? `Samples ${count(start)} to` : "Paused at sample";
  const attributes = { value: n_samples, disabled: !n_samples && !end, onclick: toggle };
  return [
    html("span.note", end ? `${words} ${count(end - 1)}` : "Drag across a plot to zoom"),
    choice("Samples to plot", SPANS, last, choose),
    html(end ? "button.primary" : "button", attributes, end ? "Resume" : "Pause"),
  ];
}
