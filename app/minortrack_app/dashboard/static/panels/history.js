// The plots over time: score, residual, direction cosines and the dictionary's error.

import { Chart, NEAR_ONE } from "../chart.js";
import { Feed, Panel } from "../panel.js";
import { MOST_COMPONENTS } from "./relations.js";

const POINTS = 400;
const START_UP = 3; // vectors for each channel, whose huge errors would flatten the rest

/** `lines` are a label, a colour and a way to pick the values from a history. */
function describePlots({ monitor, dictionary, tracker }) {
  const component = (_, i) => [`u${i + 1}`, `series-${i}`, (history) => history.values[i]];
  return [
    monitor && {
      name: "score",
      heading: ["Score", "Red spans are alarms; amber ones are only off baseline"],
      excuse: "Scores begin after the warm-up.",
      limit: 1,
      lines: [
        ["baseline score", "faint", (history) => history.baseline_score],
        ["score", "series-0", (history) => history.score],
      ],
    },
    {
      name: "residual",
      heading: ["Residual", "Energy in the minor subspace"],
      excuse: "Every residual here is zero.",
      lines: [["residual", "series-0", (history) => history.residual]],
    },
    {
      name: "cosines",
      heading: ["Direction cosines", "Each component against the exact eigenvector"],
      excuse: "None measured here yet.",
      scale: NEAR_ONE,
      lines: Array.from({ length: Math.min(tracker.n_components, MOST_COMPONENTS) }, component),
    },
    dictionary && {
      name: "error",
      heading: ["Dictionary error", "What the atoms could not code"],
      excuse: "Every error here is zero.",
      lines: [["error", "series-2", (history) => history.sparse_error]],
    },
  ].filter(Boolean);
}

export function historyPanels({ config }, view) {
  const plots = describePlots(config);
  const panels = Object.fromEntries(
    plots.map(({ name, heading }) => [name, new Panel(...heading)]),
  );
  const charts = plots.map((plot) => new Chart(panels[plot.name].body, plot));
  const startUp = START_UP * config.dim * config.window * config.hop;

  function draw({ cosines, ...rest }) {
    const results = withEvenEnd(rest);
    const [first, last] = [results.sample[0], results.sample.at(-1)];
    const range = [Math.min(first, last - 1), last];
    plots.forEach(({ name, lines, excuse }, i) => {
      const history = name === "cosines" ? cosines : results;
      const { sample, time, alarm, off_baseline } = history;
      const series = lines.map(([, , pick]) => pick(history));
      const spans = alarm ? { "warn-span": off_baseline, "bad-span": alarm } : {};
      const isWhole = !view.last || view.last > last;
      const settled = isWhole && last > 2 * startUp ? sample.findIndex((n) => n > startUp) + 1 : 0;
      const isEmpty = !series.flat().some((value) => value > 0);
      panels[name].say(isEmpty ? excuse : "");
      if (!isEmpty) charts[i].draw({ sample, time, series, range, spans, settled });
    });
  }

  const feed = new Feed({
    path: "/history",
    request: () => ({ query: { last: view.last, points: POINTS } }),
    obstacle: (stream) => !stream.n_vectors && "Waiting for samples.",
    panels,
    draw,
  });
  return { panels, feed, close: () => charts.forEach((chart) => chart.close()) };
}

/** The newest points are maxima of shorter runs, so each plot would end in a dive. Join them. */
function withEvenEnd(results) {
  const { sample } = results;
  const run = (sample.at(-1) - sample[0]) / sample.length;
  if (!(run >= 2)) return results;
  const cut = sample.findIndex((end) => end > sample.at(-1) - run);
  const join = (values) => [...values.slice(0, cut), Math.max(...values.slice(cut))];
  const joined = Object.entries(results).map(([name, v]) => [name, Array.isArray(v) ? join(v) : v]);
  return Object.fromEntries(joined);
}
