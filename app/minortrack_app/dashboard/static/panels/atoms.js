// The dictionary's most used atoms, each as a small picture.

import { ask } from "../api.js";
import { html, svg } from "../dom.js";
import { count, magnitude, percent } from "../format.js";
import { Feed, Panel } from "../panel.js";

const MOST_ATOMS = 12;
const MOST_VALUES_UNASKED = 200_000;

export function atomsFeed({ id, config }) {
  const { n_atoms } = config.dictionary;
  const values = n_atoms * config.dim * config.window;
  let isWanted = values <= MOST_VALUES_UNASKED;
  const button = html("button", { hidden: isWanted }, "Load");
  button.onclick = () => {
    button.hidden = isWanted = true;
    feed.update();
  };
  const shown = Math.min(MOST_ATOMS, n_atoms);
  const subtitle = `The ${shown} most used of ${count(n_atoms)}, with their shares`;
  const panel = new Panel("Dictionary atoms", subtitle);
  panel.controls.append(button);

  function obstacle({ warmup }) {
    if (!warmup.dictionary_ready) return "Warming up: the dictionary needs more samples.";
    return (
      !isWanted && `This dictionary holds ${count(values)} numbers, so it is loaded on request.`
    );
  }
  function draw({ atoms, usage, channels }) {
    const mostUsed = [...usage.keys()].sort((a, b) => usage[b] - usage[a]).slice(0, shown);
    panel.fill(
      html(
        "div.atoms",
        mostUsed.map((k) => figure(atoms[k], usage[k], channels, config)),
      ),
    );
  }
  const feed = new Feed({ panels: [panel], obstacle, load: () => ask(id, "/dictionary"), draw });
  return feed;
}

function figure(atom, usage, channels, { dim, window }) {
  const sizes = atom.map(magnitude);
  const largest = Math.max(...sizes);
  const heights = atom.map((value) => -(Array.isArray(value) ? value[0] : value) / (largest || 1));
  const picture = svg(
    "svg",
    { viewBox: "0 -1.1 1 2.2", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path.zero", { d: "M0 0H1" }),
    window > 1 ? waves(heights, dim, window) : bars(heights),
  );
  const leader = channels[sizes.indexOf(largest)];
  const caption = html("figcaption.note", html("b", percent(usage)), window === 1 && ` ${leader}`);
  return html("figure", { title: `Largest in ${leader}` }, picture, caption);
}

function bars(heights) {
  const step = 1 / heights.length;
  const outlines = heights.map((height, j) => `M${(j + 0.15) * step} 0v${height}h${0.7 * step}V0z`);
  return svg("path.bars", { d: outlines.join("") });
}

/** A line through time for each channel. */
function waves(heights, dim, window) {
  const wave = (channel) =>
    Array.from({ length: window }, (_, t) => `${t / (window - 1)} ${heights[t * dim + channel]}`);
  return svg("path.wave", {
    d: Array.from({ length: dim }, (_, j) => `M${wave(j).join("L")}`).join(""),
  });
}
