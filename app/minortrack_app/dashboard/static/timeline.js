// Where samples lie along a plot.

const LEAST_SECONDS = 0.01; // The axis has no finer ticks than milliseconds.

/**
 * Places samples by their times. If those do not tell them apart, as when a file without times
 * arrives at once, it places them by their numbers.
 */
export class Timeline {
  #samples;
  #times;

  /** Some rising sample numbers, and the time of each. */
  constructor(samples, times) {
    [this.#samples, this.#times] = [samples, times];
    const steps = times.slice(1).map((time, i) => time - times[i]);
    this.isTime =
      times.at(-1) - times[0] >= LEAST_SECONDS &&
      steps.every((step) => step >= 0) &&
      steps.filter(Boolean).length > steps.length / 2;
  }

  place = (sample) => (this.isTime ? interpolate(sample, this.#samples, this.#times) : sample);
  sampleAt = (place) => (this.isTime ? interpolate(place, this.#times, this.#samples) : place);
}

/** Past either end, the line goes on at its mean slope. */
function interpolate(x, xs, ys) {
  const next = xs.findIndex((known) => known >= x);
  const [a, b] = next > 0 ? [next - 1, next] : [0, xs.length - 1];
  return x === xs[b] ? ys[b] : ys[a] + ((x - xs[a]) * (ys[b] - ys[a])) / (xs[b] - xs[a]);
}
