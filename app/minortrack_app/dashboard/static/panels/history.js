// The plots over time: score, residual, direction cosines and the dictionary's error.

import { Chart, LOGARITHMIC, NEAR_ONE } from "../chart.js";
import { Feed, Panel } from "../panel.js";
import { MOST_COMPONENTS } from "./relations.js";

const POINTS = 400;

export function historyPanels({ config }, view) {
  const [panels, charts] = [{}, {}];
  function add(name, title, subtitle, ...chart) {
    panels[name] = new Panel(title, subtitle);
    charts[name] = new Chart(panels[name].body, ...chart);
  }
  function plot(name, data, isEmpty, excuse) {
    panels[name]?.say(isEmpty ? excuse : "");
    if (!isEmpty) charts[name]?.draw(data);
  }

  const shown = Math.min(config.tracker.n_components, MOST_COMPONENTS);
  const components = Array.from({ length: shown }, (_, i) => [`u${i + 1}`, `series-${i}`]);
  const scores = [
    ["baseline score", "faint"],
    ["score", "series-0"],
  ];
  if (config.monitor) {
    add(
      "score",
      "Score",
      "Red spans are alarms; amber ones are only off baseline",
      scores,
      LOGARITHMIC,
      1,
    );
  }
  add(
    "residual",
    "Residual",
    "Energy in the minor subspace",
    [["residual", "series-0"]],
    LOGARITHMIC,
  );
  add(
    "cosines",
    "Direction cosines",
    "Each component against the exact eigenvector",
    components,
    NEAR_ONE,
  );
  if (config.dictionary) {
    add(
      "error",
      "Dictionary error",
      "What the atoms could not code",
      [["error", "series-2"]],
      LOGARITHMIC,
    );
  }

  function draw({ cosines, ...results }) {
    const { sample, time, ...history } = withEvenEnd(results);
    const range = [Math.min(sample[0], sample.at(-1) - 1), sample.at(-1)];
    const spans = config.monitor
      ? { "warn-span": history.off_baseline, "bad-span": history.alarm }
      : {};
    function plotResults(name, series, excuse) {
      const isEmpty = !series.flat().some((value) => value > 0);
      plot(name, { sample, time, range, spans, series }, isEmpty, excuse);
    }
    plotResults(
      "score",
      [history.baseline_score, history.score],
      "Scores begin after the warm-up.",
    );
    plotResults("residual", [history.residual], "Every residual here is zero.");
    plotResults("error", [history.sparse_error], "Every error here is zero.");
    const series = cosines.values.slice(0, shown);
    plot(
      "cosines",
      { ...cosines, range, series },
      !cosines.sample.length,
      "None measured here yet.",
    );
  }

  const feed = new Feed({
    path: "/history",
    request: () => ({ query: { last: view.last, points: POINTS } }),
    obstacle: (stream) => !stream.n_vectors && "Waiting for samples.",
    panels,
    draw,
  });
  return { panels, feed, close: () => Object.values(charts).forEach((chart) => chart.close()) };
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
