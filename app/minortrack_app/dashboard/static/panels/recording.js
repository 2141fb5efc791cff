// The recorded samples of an event: each suspect's readings against what was expected.

import { Chart } from "../chart.js";
import { html } from "../dom.js";
import { count, minus } from "../format.js";
import { Panel } from "../panel.js";
import { FROM_ZERO, LINEAR } from "../scales.js";
import { Timeline } from "../timeline.js";

const MOST_SUSPECTS = 4;
const NO_RECORDING =
  "Its samples are not kept. The server's max_recordings says for how many events they are.";

export class RecordingPanels {
  element = html("div.panels");
  #plots = [];
  #shape;

  /** `zoom` is a range of samples, or null. */
  draw(event, zoom) {
    const { recording } = event;
    const parts = recording ? partsOf(recording.sample, event, zoom) : [];
    const names = event.suspects.filter((name) => recording?.channels.includes(name));
    const wanted = names
      .slice(0, MOST_SUSPECTS)
      .flatMap((name) => parts.map((part) => [name, part]));
    const shape = JSON.stringify([!recording, wanted.map(([name, part]) => [name, part.title])]);
    if (shape !== this.#shape) this.#build(wanted, recording, names.length - MOST_SUSPECTS);
    this.#shape = shape;
    wanted.forEach(([name, { rows }], i) => plot(this.#plots[i], event, name, rows));
  }

  close() {
    for (const chart of this.#plots.flat()) chart.close();
  }

  #build(wanted, recording, nLeftOut) {
    this.close();
    this.#plots = wanted.map(() => [
      new Chart({ scale: LINEAR, height: 200 }),
      new Chart({ scale: FROM_ZERO, height: 140 }),
    ]);
    const isComplex = recording?.readings[0].some(Array.isArray);
    const panels = wanted.map(([name, { title }], i) => {
      const words = `${isComplex ? "Magnitudes" : "Readings"} ${title}`;
      const panel = new Panel(name, `${words}, against what the other channels expected`);
      panel.fill(this.#plots[i].map((chart) => chart.element));
      return panel;
    });
    if (!panels.length) {
      panels.push(new Panel("Recording"));
      panels[0].say(recording ? "No samples were recorded in this range." : NO_RECORDING);
    }
    const rest =
      nLeftOut > 0 && html("p.note.wide", `The CSV has ${count(nLeftOut)} more suspects.`);
    this.element.replaceChildren(...panels.map((panel) => panel.element), ...(rest ? [rest] : []));
  }
}

/** The rows around the start and those around the peak, apart if samples lie between them. */
function partsOf(samples, { start }, zoom) {
  const step = samples[1] - samples[0];
  const gap = samples.findIndex((sample, i) => sample - samples[i - 1] > step);
  const rows = [...samples.keys()];
  const parts =
    gap < 0
      ? [{ title: samples[0] <= start ? "before and during it" : "around its peak", rows }]
      : [
          { title: "around its start", rows: rows.slice(0, gap) },
          { title: "around its peak", rows: rows.slice(gap) },
        ];
  const isShown = (i) => !zoom || (zoom.start <= samples[i] && samples[i] < zoom.end);
  return parts
    .map(({ title, rows }) => ({ title, rows: rows.filter(isShown) }))
    .filter(({ rows }) => rows.length);
}

function plot([values, differences], event, name, rows) {
  const { recording } = event;
  const channel = recording.channels.indexOf(name);
  const [sample, time] = [recording.sample, recording.time].map((all) => rows.map((i) => all[i]));
  const [read, expected] = [recording.readings, recording.expected].map((all) =>
    rows.map((i) => present(all[i][channel])),
  );
  const difference = read.map((value, i) => (value === null ? null : minus(value, expected[i])));
  const timeline = new Timeline(sample, time);
  const common = { timeline, sample, time, range: [sample[0], sample.at(-1)], events: [event] };
  const lines = [
    { label: "expected", colour: "series-1", values: expected },
    { label: "read", colour: "series-0", values: read },
  ];
  values.draw({ ...common, lines });
  const label = "read − expected";
  differences.draw({ ...common, lines: [{ label, colour: "series-2", values: difference }] });
}

/** A complex value that is missing has null parts. */
const present = (value) => (value?.includes?.(null) ? null : value);
