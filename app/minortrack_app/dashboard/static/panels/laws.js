// The laws that the channels obey, and where another meter would help.

import { ask } from "../api.js";
import { equation, html } from "../dom.js";
import { Feed, Panel, untilTracking } from "../panel.js";

export function lawsFeed({ id }) {
  const panel = new Panel("Laws", "What the channels obey, in physical units");

  function draw({ laws, unchecked, indistinguishable }) {
    const isConstant = (law) => Object.keys(law.terms).length === 1;
    const related = laws.filter((law) => !isConstant(law));
    const constants = laws.filter(isConstant).map((law) => law.equation);
    const groups = indistinguishable.map((group) => group.join(", "));
    const notes = [
      !related.length && "No channel follows from the others.",
      constants.length && `Constant: ${constants.join("; ")}.`,
      related.length && unchecked.length && `No law checks ${unchecked.join(", ")}.`,
      groups.length && `The laws cannot tell apart: ${groups.join("; ")}.`,
    ];
    panel.fill(
      html(
        "ul.laws",
        related.map((law) => html("li", equation(law.equation))),
      ),
      notes.filter(Boolean).map((note) => html("p.note", note)),
    );
  }
  return new Feed({ panels: [panel], obstacle: untilTracking, load: () => ask(id, "/laws"), draw });
}
