// Where an array's sources are now: its MUSIC spectrum, for the geometry stored with its stream.

import { ask } from "../api.js";
import { html, patch, svg } from "../dom.js";
import { counted, number } from "../format.js";
import { spacingButton } from "../operator.js";
import { Feed, Panel, untilTracking } from "../panel.js";

const RADIUS = 100;
const HUB = 0.15; // where the spectrum's floor is drawn, as a share of the radius
const LEAST_DECADES = 2; // so that the ripples of mere noise stay small
const NO_ARRAY =
  'Directions need positions: set the spacing of a line, or give the stream an "array".';

export function directionsFeed(stream) {
  const { every, ...body } = stream.config.array ?? {};
  const spacing = every && spacingOf(body.positions);
  const geometry = spacing
    ? `A line of ${counted(body.positions.length, "sensor")}, ${number(spacing)} wavelengths apart`
    : every && `An array of ${counted(body.positions.length, "sensor")}`;
  const panel = new Panel("Directions", geometry);

  function obstacle(status) {
    patch(panel.controls, spacing !== null && spacingButton(stream, spacing));
    return every ? untilTracking(status) : NO_ARRAY;
  }
  function draw(found) {
    const angle = (azimuth, i) =>
      degrees(azimuth) + (found.elevation_deg ? ` at ${degrees(found.elevation_deg[i])} up` : "");
    const sources = found.azimuth_deg.map((azimuth, i) => html("span", angle(azimuth, i)));
    const headline = html("p.headline", sources.length ? sources : "No source");
    // A line along x hears the back as the mirror image of the front.
    const picture = dial(found, spacing ? 180 : 360);
    panel.fill(picture, headline, html("p.note.centred", found.ambiguity));
  }
  const load = () => ask(stream.id, "/directions", { method: "POST", body });
  return new Feed({ panels: [panel], obstacle, load, draw });
}

const degrees = (angle) => `${angle.toFixed(1)}°`;

/** That of sensors evenly spaced along x, or else null. */
function spacingOf(positions) {
  const step = positions[1][0] - positions[0][0];
  const isInLine = ([x, ...rest], j) =>
    Math.abs(x - positions[0][0] - j * step) < 1e-9 && rest.every((value) => value === 0);
  return positions.every(isInLine) ? Math.abs(step) : null;
}

function point(degrees, radius) {
  const angle = (degrees * Math.PI) / 180;
  return [RADIUS * radius * Math.cos(angle), -RADIUS * radius * Math.sin(angle)];
}

function dial({ spectrum, grid_azimuth_deg: grid, azimuth_deg: sources }, sweep) {
  const rows = Array.isArray(spectrum[0]) ? spectrum : [spectrum]; // one for each elevation
  const level = (_, i) => Math.log10(Math.max(...rows.map((row) => row[i]), Number.MIN_VALUE));
  const levels = grid.filter((azimuth) => azimuth <= sweep).map(level);
  const floor = Math.min(...levels);
  const span = Math.max(Math.max(...levels) - floor, LEAST_DECADES);
  const outline = levels.map((level, i) =>
    point(grid[i], HUB + ((1 - HUB) * (level - floor)) / span),
  );
  const spoke = (_, i) => {
    const [x, y] = point(30 * i, 1.14);
    return [
      svg("path.zero", { d: `M0 0L${point(30 * i, 1)}` }),
      svg("text", { x, y }, `${30 * i}°`),
    ];
  };
  const isWhole = sweep === 360;
  const half = (r) => `M${point(0, r)}A1 1 0 0 0 ${point(180, r)}`;
  const ring = (r) =>
    svg("path.zero", { d: half(r) + (isWhole ? `A1 1 0 0 0 ${point(0, r)}` : "") });
  const marker = ([cx, cy]) => svg("circle", { cx, cy, r: 3 });
  const viewBox = `-128 -120 256 ${isWhole ? 240 : 126}`;
  return svg(
    "svg.dial",
    { viewBox, role: "img", "aria-label": "Spectrum by azimuth" },
    [1 / 3, 2 / 3, 1].map(ring),
    Array.from({ length: isWhole ? 12 : 7 }).flatMap(spoke),
    svg("path.lobe", { d: `M${isWhole ? "" : "0 0L"}${outline.join("L")}z` }),
    sources.map((azimuth) => marker(point(azimuth, 1))),
  );
}
