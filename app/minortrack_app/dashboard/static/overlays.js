// What a chart shows besides its lines: events behind them, and a limit and actions in front.

import { ACTIONS, SIGNALS } from "./events.js";
import { colour } from "./theme.js";
import uPlot from "./vendor/uplot/uPlot.esm.js";

const pixels = (n) => n * uPlot.pxRatio;

export function paintEvents(plot, { events, timeline }) {
  within(plot, (ctx, { left, top, width, height }) => {
    for (const tone of ["warn", "bad"]) {
      ctx.fillStyle = colour(`${tone}-span`);
      for (const { start, end } of events.filter(({ signal }) => SIGNALS[signal].tone === tone)) {
        const from = Math.max(across(plot, timeline, start), left);
        const to = end === null ? Infinity : across(plot, timeline, end);
        if (to < left) continue;
        ctx.fillRect(from, top, Math.max(Math.min(to - from, width), pixels(2)), height);
      }
    }
  });
}

export function paintLimit(plot, place) {
  within(plot, (ctx, { left, width }) => {
    const y = Math.round(plot.valToPos(place, "y", true));
    ctx.strokeStyle = ctx.fillStyle = colour("muted");
    ctx.setLineDash([pixels(5), pixels(4)]);
    ctx.stroke(new Path2D(`M${left} ${y}h${width}`));
    ctx.textAlign = "left";
    ctx.fillText("limit", left + pixels(4), y - pixels(14));
  });
}

/** Each is a line, and has its name if there is room. The latest lie just past the last sample. */
export function paintActions(plot, { actions, timeline }) {
  within(plot, (ctx, { left, top, width, height }) => {
    ctx.strokeStyle = ctx.fillStyle = colour("action");
    ctx.textAlign = "right";
    let free = Infinity;
    for (const { kind, sample } of actions.toReversed()) {
      const x = Math.min(across(plot, timeline, sample), left + width - pixels(1));
      ctx.fillRect(x, top, pixels(1), height);
      const end = x - pixels(4);
      const start = end - ctx.measureText(ACTIONS[kind]).width;
      if (end > free || start < left) continue;
      ctx.fillText(ACTIONS[kind], end, top + pixels(3));
      free = start - pixels(4);
    }
  });
}

const across = (plot, timeline, sample) =>
  Math.round(plot.valToPos(timeline.place(sample), "x", true));

/** Paint inside the plotting area, and leave the canvas's settings as they were. */
function within({ ctx, bbox }, paint) {
  ctx.save();
  ctx.clip(new Path2D(`M${bbox.left} ${bbox.top}h${bbox.width}v${bbox.height}H${bbox.left}z`));
  ctx.lineWidth = pixels(1);
  ctx.textBaseline = "top";
  paint(ctx, bbox);
  ctx.restore();
}
