// The minor components: as equations with their eigenvalues, and as loadings by channel.

import { equation, html } from "../dom.js";
import { count, magnitude, number, percent } from "../format.js";
import { Feed, Panel, untilTracking } from "../panel.js";

export const MOST_COMPONENTS = 6; // one for each colour
const MOST_CHANNELS = 12;

export function relationPanels({ config }) {
  const isComplex = config.dtype === "complex";
  const units = config.tracker.scale ? "standardised units" : "the channels' units";
  const panels = {
    relations: new Panel("Relations", "What the minor components say, tightest first"),
    loadings: new Panel(
      "Loadings",
      `${isComplex ? "Magnitudes" : "Each channel's part"}, in ${units}`,
    ),
  };
  function draw(model) {
    panels.relations.fill(relations(model));
    panels.loadings.fill(loadings(model));
  }
  return { panels, feed: new Feed({ path: "/components", obstacle: untilTracking, panels, draw }) };
}

const tint = (i) => `--tint: var(--${i < MOST_COMPONENTS ? `series-${i}` : "faint"})`;
const tag = (i) => html("span.tag", { style: tint(i) }, `u${i + 1}`);

function relations({ equations, deviations, eigenvalues, loose }) {
  const decades = eigenvalues.filter((value) => value > 0).map(Math.log10);
  const [low, high] = [Math.min(...decades) - 1, Math.max(...decades)];
  const length = (value) => (value > 0 ? (Math.log10(value) - low) / (high - low) : 0);
  const rows = equations.map((text, i) =>
    html(
      "tr",
      html("th", tag(i)),
      html(
        "td",
        equation(text),
        html("span.note", `±\u00a0${number(deviations[i], 2)}${loose[i] ? ", loose" : ""}`),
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

function loadings({ channels, components }) {
  const shown = components.slice(0, MOST_COMPONENTS);
  const weights = channels.map((_, j) => Math.max(...shown.map((row) => magnitude(row[j]))));
  const weightiest = [...channels.keys()]
    .sort((a, b) => weights[b] - weights[a])
    .slice(0, MOST_CHANNELS);
  const rows = weightiest
    .sort((a, b) => a - b)
    .map((j) =>
      html(
        "tr",
        html("th", { title: channels[j] }, channels[j]),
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
