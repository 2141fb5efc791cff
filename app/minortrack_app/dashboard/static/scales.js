// A scale places values on a plot's vertical axis, and puts them into words.

import { number } from "./format.js";

const DECADES = [1, 2, 3, 5, 10, 20, 50, 100, 200];

/** Unlike uPlot's own, it takes zeros, and any magnitude that a stream can hold. */
export const LOGARITHMIC = {
  place: (value) => (value > 0 ? Math.log10(value) : null),
  words: (value) => number(value),
  range: (low, high) => [Math.floor(low), Math.floor(high) + 1],
  axis: { incrs: DECADES, values: (plot, ticks) => ticks.map((tick) => number(10 ** tick, 1)) },
};

/** It counts nines. */
export const NEAR_ONE = {
  place: (value) => -Math.log10(Math.max(1 - value, 1e-6)),
  words: (value) => value.toFixed(6),
  range: () => [0, 6.3],
  axis: { incrs: DECADES, values: (plot, ticks) => ticks.map((n) => (1 - 10 ** -n).toFixed(n)) },
};

/** A complex value is placed by its magnitude. */
export const LINEAR = {
  place: (value) => (Array.isArray(value) ? Math.hypot(...value) : value),
  words: (value) => number(value, 6),
  range(low, high) {
    const margin = Math.max(0.08 * (high - low), 1e-9 * Math.abs(high)) || 1;
    return [low - margin, high + margin];
  },
  axis: {
    space: 28,
    incrs(plot, index, low, high) {
      const decade = Math.floor(Math.log10(high - low)) - 1;
      return [1, 2, 5, 10, 20, 50, 100].map((step) => Number(`${step}e${decade}`));
    },
    splits(plot, index, low, high, step) {
      const first = Math.ceil(low / step);
      return Array.from(
        { length: Math.floor(high / step) - first + 1 },
        (_, i) => (first + i) * step,
      );
    },
    values: (plot, ticks) => ticks.map((tick) => number(tick, 12)),
  },
};

/** The same, with 0 always in view. */
export const FROM_ZERO = {
  ...LINEAR,
  range: (low, high) => LINEAR.range(Math.min(low, 0), Math.max(high, 0)),
};

export const DEGREES = {
  place: (value) => value,
  words: (value) => `${value.toFixed(1)}°`,
  range: (low, high) => [Math.max(low - 10, -90), high + 10],
  axis: {
    incrs: [5, 10, 15, 30, 45, 90],
    values: (plot, ticks) => ticks.map((tick) => `${tick}°`),
  },
};
