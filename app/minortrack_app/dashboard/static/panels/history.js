// The plots over time. They share one timeline, so they zoom together.

import { here } from "../address.js";
import { ask } from "../api.js";
import { Chart } from "../chart.js";
import { html, patch } from "../dom.js";
import { count } from "../format.js";
import { falseAlarms } from "../operator.js";
import { Feed, Panel } from "../panel.js";
import { DEGREES, NEAR_ONE } from "../scales.js";
import { N_SERIES } from "../theme.js";
import { when } from "../time.js";
import { Timeline } from "../timeline.js";

const POINTS = 400;
const START_UP = 3; // vectors for each channel, whose huge errors would flatten the rest
const LISTED_ACTIONS = 5;

/** Each plot's `pick(history, bearings)` gives its points and lines. */
function plotsOf({ monitor, dictionary, tracker, array }) {
  const results = (lines) => (history) => ({
    sample: history.sample,
    time: history.time,
    firstSample: history.first_sample,
    lines: lines.map(([label, colour, name]) => ({ label, colour, values: history[name] })),
  });
  const cosines = ({ cosines: { sample, time, values } }) => ({
    sample,
    time,
    lines: values
      .slice(0, Math.min(tracker.n_components, N_SERIES))
      .map((values, i) => ({ label: `u${i + 1}`, colour: `series-${i}`, values })),
  });
  return [
    array && {
      heading: ["Bearings", "Each source's azimuth"],
      excuse: "No source was heard here.",
      options: { scale: DEGREES, height: 240 },
      isWide: true,
      pick: (history, bearings) => tracks(bearings),
    },
    monitor && {
      heading: ["Score", "Only events are shaded: a healthy score passes its limit now and then"],
      excuse: "Scores begin after the warm-up.",
      options: { limit: 1, height: 220 },
      isWide: true,
      showsActions: true,
      pick: results([
        ["baseline score", "faint", "baseline_score"],
        ["score", "series-0", "score"],
      ]),
    },
    {
      heading: ["Residual", "Energy in the minor subspace"],
      excuse: "Every residual here is zero.",
      settles: true,
      pick: results([["residual", "series-0", "residual"]]),
    },
    {
      heading: ["Direction cosines", "Each component against the exact eigenvector"],
      excuse: "None was measured here.",
      options: { scale: NEAR_ONE },
      pick: cosines,
    },
    dictionary && {
      heading: ["Dictionary error", "What the atoms could not code"],
      excuse: "Every error here is zero.",
      settles: true,
      pick: results([["error", "series-2", "sparse_error"]]),
    },
  ].filter(Boolean);
}

/** `only` names the one plot to make, and `request` gives the range of samples. */
export function historyFeed({ id, config }, { only, request = () => here().range } = {}) {
  const plots = plotsOf(config)
    .filter(({ heading }) => !only || heading[0] === only)
    .map((plot) => ({
      ...plot,
      panel: new Panel(...plot.heading),
      chart: new Chart(plot.options),
    }));
  const actions = html("ol.actions");
  for (const { panel, chart, isWide, showsActions } of plots) {
    panel.element.classList.toggle("wide", Boolean(isWide));
    panel.body.append(chart.element, ...(showsActions ? [actions] : []));
  }
  const startUp = START_UP * config.dim * config.window * config.hop;

  function load(range) {
    const query = { ...range, points: POINTS };
    const paths = config.array && !only ? ["/history", "/bearings"] : ["/history"];
    return Promise.all(paths.map((path) => ask(id, path, { query })));
  }

  function draw([thinned, bearings]) {
    if (!thinned.sample.length) {
      for (const { panel } of plots) panel.say("No samples in this range.");
      return;
    }
    const timeline = new Timeline(thinned.sample, thinned.time);
    const history = withEvenEnd(thinned);
    const range = [history.first_sample[0], history.sample.at(-1)];
    const common = { timeline, range, events: history.events };
    const isSettled = (first) => first > startUp || range[1] < 2 * startUp;
    const settled = Math.max(history.first_sample.findIndex(isSettled), 0);
    for (const { panel, chart, pick, excuse, settles, showsActions } of plots) {
      const points = pick(history, bearings);
      const isPlaced = (value) => value !== null && chart.scale.place(value) !== null;
      const isEmpty = !points.lines.some(({ values }) => values.some(isPlaced));
      panel.say(isEmpty ? excuse : "");
      const own = { settled: settles ? settled : 0, actions: showsActions ? history.actions : [] };
      if (!isEmpty) chart.draw({ ...common, ...points, ...own });
    }
    patch(actions, history.actions.slice(-LISTED_ACTIONS).toReversed().map(actionItem));
  }

  return new Feed({
    panels: plots.map(({ panel }) => panel),
    obstacle: (stream) => !stream.n_vectors && "Waiting for samples.",
    version: () => performance.now(), // An action need not change the stream's status.
    close: () => plots.forEach(({ chart }) => chart.close()),
    request,
    load,
    draw,
  });
}

/** The newest points are maxima of shorter runs, so each plot would end in a dive. Join them. */
function withEvenEnd({ events, actions, ...history }) {
  const { sample, first_sample: firsts } = history;
  const cut = sample.findIndex((end) => end >= sample.at(-1) - (sample[0] - firsts[0]));
  const join = (values) => [...values.slice(0, cut), Math.max(...values.slice(cut))];
  const entries = Object.entries(history).map(([name, v]) => [
    name,
    Array.isArray(v) ? join(v) : v,
  ]);
  return {
    ...Object.fromEntries(entries),
    first_sample: firsts.slice(0, cut + 1),
    events,
    actions,
  };
}

/** The longest tracks, on the samples of them all. */
function tracks({ tracks }) {
  const shown = tracks.toSorted((a, b) => b.sample.length - a.sample.length).slice(0, N_SERIES);
  const times = new Map(tracks.flatMap(({ sample, time }) => sample.map((n, i) => [n, time[i]])));
  const sample = [...times.keys()].sort((a, b) => a - b);
  const line = (label, colour, members) => {
    const pairs = members.flatMap((track) => track.sample.map((n, i) => [n, track.azimuth_deg[i]]));
    const azimuths = new Map(pairs);
    return { label, colour, isDotted: true, values: sample.map((n) => azimuths.get(n) ?? null) };
  };
  const others = tracks.filter((track) => !shown.includes(track));
  const lines = tracks
    .filter((track) => shown.includes(track))
    .map((track, i) => line(`track ${track.id}`, `series-${i}`, [track]))
    .concat(others.length ? line("others", "faint", others) : []);
  return { sample, time: sample.map((n) => times.get(n)), lines };
}

function actionItem({ kind, sample, time, event, false_alarm_rate: rate }) {
  const words = {
    acknowledge: () => (event === null ? "Acknowledged all events" : `Acknowledged event ${event}`),
    rebaseline: () => "Accepted a new normal",
    sensitivity: () => `Set the false alarm rate to ${falseAlarms(rate)}`,
  }[kind]();
  return html("li", words, html("span.note", ` before sample ${count(sample)}, on ${when(time)}`));
}
