// Series against sample numbers, on uPlot.

import { clock, count, number, short } from "./format.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const HEIGHT = 170;
const FEW_POINTS = 10;
const FONT = "11px Inter, system-ui, sans-serif";
const DECADES = [1, 2, 3, 5, 10, 20, 50, 100, 200];

// A scale places values on an axis whose ticks are whole numbers. Unlike uPlot's own
// logarithmic scale, these take zeros, and any magnitude that a stream can hold.
const LOGARITHMIC = {
  place: (value) => (value > 0 ? Math.log10(value) : null),
  tick: (place) => number(10 ** place, 1),
  words: (value) => number(value),
  range: (low, high) => [Math.floor(low), Math.floor(high) + 1],
};
export const NEAR_ONE = {
  place: (value) => -Math.log10(Math.max(1 - value, 1e-6)),
  tick: (place) => (1 - 10 ** -place).toFixed(place),
  words: (value) => value.toFixed(6),
  range: () => [0, 6.3],
};

const darkness = matchMedia("(prefers-color-scheme: dark)");
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

export class Chart {
  #plot;
  #data = { sample: [], time: [], series: [], spans: {}, range: [0, 1], settled: 0 };
  #resizing;
  #repaint = () => this.#plot.redraw();

  /** `lines` are pairs of a label and the name of a colour. */
  constructor(container, { lines, scale = LOGARITHMIC, limit }) {
    this.scale = scale;
    this.limits = limit ? [scale.place(limit)] : [];
    const series = lines.map(([label, name], line) => ({
      label,
      stroke: () => colour(name),
      width: 1.5,
      points: { show: () => this.#data.sample.length < FEW_POINTS },
      value: (plot, value, index, point) => this.#what(line, point),
    }));
    const options = {
      width: 300,
      height: HEIGHT,
      padding: [8, 14, 0, 0],
      axes: axes(scale),
      cursor: { y: false, drag: { x: false, y: false }, sync: { key: "sample" } },
      legend: { markers: { width: 0, fill: (plot, i) => `var(--${lines[i - 1]?.[1]})` } },
      scales: {
        x: { time: false, range: () => this.#data.range },
        y: { range: (plot) => this.#height(plot) },
      },
      series: [{ label: "sample", value: (...where) => this.#when(where[3]) }, ...series],
      hooks: {
        drawClear: [(plot) => shade(plot, this.#data)],
        draw: this.limits.map((place) => (plot) => rule(plot, place)),
      },
    };
    this.#plot = new uPlot(options, [[], ...lines.map(() => [])], container);
    this.#resizing = new ResizeObserver(() => {
      const width = container.clientWidth;
      if (width) this.#plot.setSize({ width, height: HEIGHT });
    });
    this.#resizing.observe(container);
    darkness.addEventListener("change", this.#repaint);
  }

  /**
   * `range` is that of the sample axis, and `spans` maps a colour to a flag for each point.
   * Points before `settled` do not set the scale.
   */
  draw(data) {
    this.#data = { ...this.#data, ...data };
    this.#plot.setData([data.sample, ...data.series.map((values) => values.map(this.scale.place))]);
    this.#plot.setLegend({ idx: this.#plot.cursor.idx ?? null });
  }

  close() {
    darkness.removeEventListener("change", this.#repaint);
    this.#resizing.disconnect();
    this.#plot.destroy();
  }

  #height(plot) {
    const settled = plot.data.slice(1).flatMap((places) => places.slice(this.#data.settled));
    const places = [...settled.filter((place) => place !== null), ...this.limits];
    return places.length ? this.scale.range(Math.min(...places), Math.max(...places)) : [0, 1];
  }

  // The legend tells of the point under the cursor, or else of the latest.
  #when(point) {
    const [sample, time] = [this.#data.sample, this.#data.time].map((values) =>
      values.at(point ?? -1),
    );
    return sample === undefined ? "" : `${count(sample)} at ${clock(time)}`;
  }

  #what(line, point) {
    const value = this.#data.series[line]?.at(point ?? -1);
    return value === undefined ? "" : this.scale.words(value);
  }
}

function axes(scale) {
  const axis = { font: FONT, stroke: () => colour("muted"), ticks: { show: false } };
  const grid = { stroke: () => colour("grid"), width: 1 };
  const values = (plot, ticks) => ticks.map(scale.tick);
  return [
    { ...axis, grid: { show: false }, size: 24, space: 64, values: sampleLabels },
    { ...axis, grid, size: 60, space: 20, incrs: DECADES, values },
  ];
}

function sampleLabels(plot, ticks) {
  const brief = ticks.map(short);
  const isExact = ticks.every((tick) => Number(tick.toPrecision(3)) === tick);
  return ticks.map((tick, i) => (Number.isInteger(tick) ? (isExact ? brief[i] : count(tick)) : ""));
}

/** Each point stands for the samples since the one before it. */
function shade(plot, { sample, spans }) {
  const { ctx, bbox } = plot;
  const x = (i) => Math.round(plot.valToPos(sample[Math.max(i, 0)], "x", true));
  ctx.save();
  for (const [name, flags] of Object.entries(spans)) {
    ctx.fillStyle = colour(name);
    flags.forEach((isOn, i) => {
      if (isOn) ctx.fillRect(x(i - 1), bbox.top, Math.max(x(i) - x(i - 1), 2), bbox.height);
    });
  }
  ctx.restore();
}

function rule(plot, place) {
  const { ctx, bbox } = plot;
  const y = Math.round(plot.valToPos(place, "y", true));
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("bad");
  ctx.lineWidth = uPlot.pxRatio;
  ctx.setLineDash([5 * uPlot.pxRatio, 4 * uPlot.pxRatio]);
  ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
  ctx.textAlign = "left";
  ctx.textBaseline = "bottom";
  ctx.fillText("limit", bbox.left + 4 * uPlot.pxRatio, y - 2 * uPlot.pxRatio);
  ctx.restore();
}
