// Lines along a timeline, on uPlot, with a readout. Dragging across any chart zooms the page.

import { go } from "./address.js";
import { html, patch } from "./dom.js";
import { count, short } from "./format.js";
import { paintActions, paintEvents, paintLimit } from "./overlays.js";
import { LOGARITHMIC } from "./scales.js";
import { colour, darkness } from "./theme.js";
import { when, zone } from "./time.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const FEW_POINTS = 60;
const LEAST_DRAG = 6; // pixels
const FONT = "11px Inter, system-ui, sans-serif";

// Each row is the least step between ticks, their label, and what a tick adds when it begins a
// new year, month or day.
const DATE = "\n{YYYY}-{MM}-{DD}";
const TIME_LABELS = [
  [28 * 86400, "{YYYY}-{MM}"],
  [86400, "{MM}-{DD}", "\n{YYYY}"],
  [60, "{HH}:{mm}", DATE, null, DATE],
  [1, "{HH}:{mm}:{ss}", DATE, null, DATE],
  [0.001, "{HH}:{mm}:{ss}.{fff}", DATE, null, DATE],
].map((row) => Object.assign([...Array(8).fill(null), 1], row));

const NO_DRAGGING = { mousedown: () => null, dblclick: () => null };
const stepped = uPlot.paths.stepped({ align: -1 });
const straight = uPlot.paths.linear();

export class Chart {
  #canvas = html("div");
  #readout = html("p.readout");
  element = html("div.chart", this.#canvas, this.#readout);
  #plot = null;
  #shape;
  #data;
  #closing = new AbortController();
  #resizing = new ResizeObserver(() => this.#plot?.setSize(this.#size()));

  constructor({ scale = LOGARITHMIC, limit = null, height = 180 } = {}) {
    Object.assign(this, { scale, limit, height });
    this.#resizing.observe(this.element);
    const { signal } = this.#closing;
    darkness.addEventListener("change", () => this.#plot?.redraw(), { signal });
  }

  /**
   * `sample`, `time` and each line's `values` have an entry for each point, and a line also has
   * a `label`, a `colour`, and perhaps `isDotted`. With `firstSample`, points are maxima of runs.
   * `range` is the first and last sample to show. Points before `settled` do not set the scale.
   */
  draw(data) {
    if (this.#closing.signal.aborted) return;
    this.#data = { events: [], actions: [], settled: 0, ...data };
    const { timeline, sample, firstSample, lines } = data;
    const shape = JSON.stringify([timeline.isTime, lines.map(({ label }) => label)]);
    if (shape !== this.#shape) this.#build();
    this.#shape = shape;
    const place = (value) => (value === null ? null : this.scale.place(value));
    // The first point is drawn twice, so that a line begins where its first run does.
    const xs = [firstSample?.[0] ?? sample[0], ...sample].map(timeline.place);
    this.#plot.setData([xs, ...lines.map(({ values }) => [values[0], ...values].map(place))]);
    this.#tell();
  }

  close() {
    this.#closing.abort();
    this.#resizing.disconnect();
    this.#plot?.destroy();
  }

  #build() {
    this.#plot?.destroy();
    const { timeline, lines } = this.#data;
    const options = {
      ...this.#size(),
      padding: [10, 30, 0, 0],
      tzDate: (seconds) => uPlot.tzDate(new Date(Math.round(1000 * seconds)), zone),
      axes: axes(timeline.isTime, this.scale),
      cursor: { y: false, bind: NO_DRAGGING, sync: { key: `time: ${timeline.isTime}` } },
      legend: { show: false },
      scales: {
        x: { time: timeline.isTime, range: () => this.#width() },
        y: { range: (plot) => this.#height(plot) },
      },
      series: [{}, ...lines.map((line) => this.#series(line))],
      hooks: {
        drawClear: [(plot) => paintEvents(plot, this.#data)],
        draw: [
          (plot) => this.limit && paintLimit(plot, this.scale.place(this.limit)),
          (plot) => paintActions(plot, this.#data),
        ],
        setCursor: [() => this.#tell()],
      },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], this.#canvas);
    this.#zoomOnDrag(this.#plot);
  }

  #series({ colour: name, isDotted = false }) {
    const paint = () => colour(name);
    const isSparse = () => this.#data.sample.length < FEW_POINTS;
    const hasRuns = () => this.#data.sample.some((_, point) => this.#isRun(point));
    const path = () => (isSparse() && hasRuns() ? stepped : straight);
    return {
      stroke: paint,
      width: 1.5,
      paths: (...where) => (isDotted ? null : path()(...where)),
      points: {
        show: () => isDotted || (isSparse() && !hasRuns()),
        size: 4,
        width: 0,
        fill: paint,
      },
    };
  }

  #size() {
    return { width: this.element.clientWidth || 300, height: this.height };
  }

  #width() {
    const [first, last] = this.#data.range.map(this.#data.timeline.place);
    return [last > first ? first : last - 1, last];
  }

  #height(plot) {
    const places = plot.data
      .slice(1)
      .flatMap((line) => line.slice(1 + this.#data.settled))
      .concat(this.limit && this.scale.place(this.limit))
      .filter((place) => place !== null);
    return places.length ? this.scale.range(Math.min(...places), Math.max(...places)) : [0, 1];
  }

  #isRun(point) {
    return this.#data.firstSample?.[point] < this.#data.sample[point];
  }

  /** The readout tells of the point under the cursor, or else of the last. */
  #tell() {
    const { sample, firstSample, time, lines } = this.#data;
    const point = Math.min(Math.max(this.#plot?.cursor.idx ?? Infinity, 1), sample.length) - 1;
    const where = this.#isRun(point)
      ? `Maximum of samples ${count(firstSample[point])} to ${count(sample[point])}, until`
      : `Sample ${count(sample[point])} at`;
    const isFine = time.at(-1) - time[0] < time.length;
    const item = ({ label, colour: name, values }) =>
      html(
        "span.key",
        { style: `--tint: var(--${name})` },
        `${label} `,
        html("b", values[point] === null ? "none" : this.scale.words(values[point])),
      );
    patch(this.#readout, lines.map(item), html("span", `${where} ${when(time[point], isFine)}`));
  }

  /** uPlot's own dragging knows only the mouse, and this also follows a finger. */
  #zoomOnDrag(plot) {
    const { over } = plot;
    let from = null;
    const x = ({ clientX }) =>
      Math.min(Math.max(clientX - over.getBoundingClientRect().left, 0), over.clientWidth);
    const select = (left, width) => plot.setSelect({ left, width, height: over.clientHeight });
    over.onpointerdown = (event) => {
      if (event.button !== 0) return;
      from = x(event);
      over.setPointerCapture(event.pointerId);
    };
    over.onpointermove = (event) => {
      if (from !== null) select(Math.min(from, x(event)), Math.abs(x(event) - from));
    };
    over.onpointerup = () => {
      const { left, width } = plot.select;
      if (width < LEAST_DRAG) return;
      const sampleAt = (pixel) => this.#data.timeline.sampleAt(plot.posToVal(pixel, "x"));
      const start = Math.max(Math.floor(sampleAt(left)), 0);
      go({ start, end: Math.max(Math.ceil(sampleAt(left + width)) + 1, start + 2) });
    };
    over.onlostpointercapture = () => {
      from = null;
      select(0, 0);
    };
  }
}

function axes(isTime, scale) {
  const axis = { font: FONT, stroke: () => colour("muted"), ticks: { show: false }, gap: 4 };
  const across = isTime
    ? { size: 42, space: 84, values: TIME_LABELS }
    : { size: 42, space: 72, values: sampleLabels };
  const grid = { stroke: () => colour("grid"), width: 1 };
  const size = (plot, labels) =>
    Math.max(52, ...(labels ?? []).map((text) => 7 * text.length + 10));
  return [
    { ...axis, grid: { show: false }, ...across },
    { ...axis, grid, size, space: 20, ...scale.axis },
  ];
}

function sampleLabels(plot, ticks) {
  const words = ticks.every((tick) => Number(tick.toPrecision(2)) === tick) ? short : count;
  const first = ticks.find(Number.isInteger);
  const label = (tick) => (tick === first ? `${words(tick)}\nsample` : words(tick));
  return ticks.map((tick) => (Number.isInteger(tick) ? label(tick) : ""));
}
