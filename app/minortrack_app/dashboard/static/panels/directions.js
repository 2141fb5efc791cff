// The MUSIC spectrum of a complex stream, taken to be from evenly spaced antennas on a line.

import { html, svg } from "../dom.js";
import { Feed, Panel, untilTracking } from "../panel.js";

const RADIUS = 100;
const HUB = 0.15; // where the spectrum's floor is drawn, as a share of the radius
const LEAST_DECADES = 2; // so that the ripples of mere noise stay small

export function directionsPanel({ config }) {
  let spacing = 0.5;
  const input = html("input", {
    type: "number",
    value: spacing,
    min: 0.01,
    max: 4,
    step: "any",
    required: true,
  });
  input.onchange = () => {
    if (!input.reportValidity()) return;
    spacing = input.valueAsNumber;
    feed.update();
  };
  const control = html("label.note", input, " wavelengths apart");
  const panels = {
    directions: new Panel("Directions", "If the channels are a line of antennas", control),
  };

  const request = () => ({
    body: { positions: Array.from({ length: config.dim }, (_, j) => [j * spacing, 0]) },
  });
  function draw(found) {
    const angles = found.azimuth_deg.map((angle) => `${angle.toFixed(1)}°`);
    const headline = html("p.headline", angles.join(", ") || "No source");
    panels.directions.fill(dial(found), headline, html("p.note.centred", found.ambiguity));
  }
  const feed = new Feed({ path: "/directions", request, obstacle: untilTracking, panels, draw });
  return { panels, feed };
}

function point(degrees, radius) {
  const angle = (degrees * Math.PI) / 180;
  return [RADIUS * radius * Math.cos(angle), -RADIUS * radius * Math.sin(angle)];
}

function dial({ spectrum, grid_azimuth_deg: grid, azimuth_deg: sources }) {
  const front = spectrum.filter((_, i) => grid[i] <= 180); // the back is its mirror image
  const levels = front.map((power) => Math.log10(power || Number.MIN_VALUE));
  const floor = Math.min(...levels);
  const span = Math.max(Math.max(...levels) - floor, LEAST_DECADES);
  const outline = levels.map((level, i) =>
    point(grid[i], HUB + ((1 - HUB) * (level - floor)) / span),
  );
  const arc = (r) => svg("path.zero", { d: `M${point(0, r)}A1 1 0 0 0 ${point(180, r)}` });
  const spoke = (degrees) => {
    const [x, y] = point(degrees, 1.12);
    return [
      svg("path.zero", { d: `M0 0L${point(degrees, 1)}` }),
      svg("text", { x, y }, `${degrees}°`),
    ];
  };
  const marker = ([cx, cy]) => svg("circle", { cx, cy, r: 3 });
  return svg(
    "svg.dial",
    { viewBox: "-125 -118 250 124", role: "img", "aria-label": "Spectrum by azimuth" },
    [1 / 3, 2 / 3, 1].map(arc),
    [0, 30, 60, 90, 120, 150, 180].flatMap(spoke),
    svg("path.lobe", { d: `M0 0L${outline.join("L")}z` }),
    sources.map((degrees) => marker(point(degrees, 1))),
  );
}
