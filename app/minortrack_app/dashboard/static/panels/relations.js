// The minor components: as equations with their eigenvalues, and as loadings by channel.

import { ask } from "../api.js";
import { equation, html } from "../dom.js";
import { count, magnitude, number, percent } from "../format.js";
import { Feed, Panel, untilTracking } from "../panel.js";
import { N_SERIES } from "../theme.js";

const MOST_CHANNELS = 12;

export function relationsFeed({ id, config }) {
  const part = config.dtype === "complex" ? "Magnitudes" : "Each channel's part";
  const units = config.tracker.scale ? "standardised units" : "the channels' units";
  const panels = [
    new Panel("Relations", "What the minor components say, tightest first"),
    new Panel("Loadings", `${part}, in ${units}`),
  ];
  let nShown = N_SERIES;

  function draw(model) {
    const all = model.equations.length;
    const more = html("button", { onclick: showAll }, `Show all ${count(all)}`);
    panels[0].fill(relations(model, nShown), all > nShown && html("div.more", more));
    panels[1].fill(loadings(model));
  }
  function showAll() {
    nShown = config.tracker.n_components;
    feed.update();
  }
  const load = () => ask(id, "/components");
  const feed = new Feed({ panels, obstacle: untilTracking, request: () => nShown, load, draw });
  return feed;
}

const tint = (i) => `--tint: var(--${i < N_SERIES ? `series-${i}` : "faint"})`;
const tag = (i) => html("span.tag", { style: tint(i) }, `u${i + 1}`);

function relations({ equations, deviations, eigenvalues, loose }, nShown) {
  const decades = eigenvalues.filter((value) => value > 0).map(Math.log10);
  const [low, high] = [Math.min(...decades) - 1, Math.max(...decades)];
  const length = (value) => (value > 0 ? (Math.log10(value) - low) / (high - low) : 0);
  const rows = equations
    .slice(0, nShown)
    .map((text, i) =>
      html(
        "tr",
        html("th", tag(i)),
        html(
          "td",
          equation(text),
          html("span.note", `±\u00a0${number(deviations[i], 2)} `),
          loose[i] && html("span.badge.warn", { title: "Too loose to count as a law" }, "Loose"),
        ),
        html(
          "td.eigenvalue",
          number(eigenvalues[i]),
          html("div.bar", { style: `${tint(i)}; width: ${percent(length(eigenvalues[i]))}` }),
        ),
      ),
    );
  const head = html("tr", html("th"), html("th", "In physical units"), html("th", "Eigenvalue"));
  return html("table.relations", html("thead", head), html("tbody", rows));
}

function loadings({ channels, components, signs }) {
  const asInEquation = (value, i) => (Array.isArray(value) ? magnitude(value) : value * signs[i]);
  const shown = components.slice(0, N_SERIES).map((row, i) => row.map((x) => asInEquation(x, i)));
  const weights = channels.map((_, j) => Math.max(...shown.map((row) => magnitude(row[j]))));
  const weightiest = [...channels.keys()]
    .sort((a, b) => weights[b] - weights[a])
    .slice(0, MOST_CHANNELS);
  const rows = weightiest
    .sort((a, b) => a - b)
    .map((j) =>
      html(
        "tr",
        html("th", channels[j]),
        shown.map((row, i) => cell(row[j], i)),
      ),
    );
  const head = html(
    "tr",
    html("th"),
    shown.map((_, i) => html("th", tag(i))),
  );
  const cuts = [
    channels.length > rows.length &&
      `The ${rows.length} weightiest of ${count(channels.length)} channels.`,
    components.length > shown.length &&
      `The first ${shown.length} of ${count(components.length)} components.`,
  ].filter(Boolean);
  return [
    html("table.loadings", html("thead", head), html("tbody", rows)),
    cuts.length > 0 && html("p.note", cuts.join(" ")),
  ];
}

/** A bar from the middle of the cell: to the left if the value is negative. */
function cell(value, component) {
  const width = 50 * magnitude(value);
  const style = `${tint(component)}; width: ${width}%; margin-left: ${value < 0 ? 50 - width : 50}%`;
  return html(
    "td",
    { title: number(value) },
    html("div.bar", { style, role: "img", "aria-label": number(value) }),
  );
}
