// Where samples lie along a plot.

const LEAST_SECONDS = 0.01; // The axis has no finer ticks than milliseconds.
const LIVE_FRAMES = 10;
const LIVE_SECONDS = 2;

/**
 * Places samples by their times, and spreads those of one frame over the wait before it. If the
 * times say too little, as when a file without any arrives at once, it goes by their numbers.
 */
export class Timeline {
  #samples;
  #times;

  /** Some rising sample numbers, and the time of each. */
  constructor(samples, times) {
    const endsFrame = (_, i) => times[i] !== times[i + 1];
    [this.#samples, this.#times] = [samples.filter(endsFrame), times.filter(endsFrame)];
    const [nFrames, span] = [this.#times.length, times.at(-1) - times[0]];
    const isLive = nFrames >= LIVE_FRAMES && span >= LIVE_SECONDS;
    const isTimed = nFrames > times.length / 2 && span >= LEAST_SECONDS;
    this.isTime = (isLive || isTimed) && !times.some((time, i) => time < times[i - 1]);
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
