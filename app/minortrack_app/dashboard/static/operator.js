// What an operator can change. Each change takes a click, and no address or message makes one.

import { ask, call } from "./api.js";
import { byId, html } from "./dom.js";
import { count, sentence } from "./format.js";

const READ_ONLY = "This token may only read. Acknowledging and changing need the full token.";
const RATES = [0.05, 0.01, 0.001, 0.0001, 0.00001];

/** Fires "change" once the server has taken one. */
export const changes = new EventTarget();

let mayWrite = false;

export async function learnAccess() {
  mayWrite = (await call("/access", { seconds: 10 })).may_write;
}

export const readOnlyNote = () => !mayWrite && html("p.note.read-only", READ_ONLY);

/** Without an event, it acknowledges all of the stream's. */
export function acknowledgeButton(stream, event = null) {
  const path = event === null ? "/alarms/acknowledge" : `/alarms/${event}/acknowledge`;
  return button(event === null ? "Acknowledge all" : "Acknowledge", () =>
    change(stream, path, { method: "POST" }).catch(showFailure),
  );
}

export function rebaselineButton({ id, config }) {
  const words =
    `The monitor of ${id} takes the present as normal, and learns it from the next ` +
    `${count(config.monitor.warmup * config.hop)} samples. Open events end, and all are ` +
    "acknowledged. Do this only while the plant is healthy.";
  return button("Accept new normal…", () =>
    openDialog("Accept a new normal", html("p", words), {
      Accept: () => change(id, "/rebaseline", { method: "POST" }),
    }),
  );
}

export function sensitivityButton({ id, config }) {
  const present = config.monitor.false_alarm_rate;
  const option = (value) =>
    html("option", { value, selected: value === present }, falseAlarms(value));
  const words =
    "How often a healthy sample may pass the limit; events are far rarer. " +
    "More often finds fainter faults, and less often gives fewer false events.";
  return button("Sensitivity…", () => {
    const rates = [...new Set([...RATES, present])].sort((a, b) => b - a);
    const choice = html("select", rates.map(option));
    const patch = () => ({ monitor: { false_alarm_rate: Number(choice.value) } });
    openDialog("Sensitivity", [html("p", words), html("label", "False alarm rate", choice)], {
      Apply: () => change(id, "", { method: "PATCH", body: patch() }),
    });
  });
}

export const falseAlarms = (rate) => `1 in ${count(Number((1 / rate).toPrecision(3)))}`;

/** For a line of evenly spaced antennas. */
export function spacingButton({ id, config }, present) {
  return button("Set spacing…", () => {
    const bounds = { type: "number", min: 0.01, max: 4, step: "any", required: true };
    const input = html("input", { ...bounds, value: present ?? 0.5 });
    const position = (_, j) => [j * input.valueAsNumber, 0];
    const patch = () => ({ array: { positions: Array.from({ length: config.dim }, position) } });
    const words = "For channels that are a line of antennas. It is stored with the stream.";
    openDialog("Antenna spacing", [html("p", words), html("label", "Wavelengths apart", input)], {
      Apply: () => change(id, "", { method: "PATCH", body: patch() }),
    });
  });
}

export function showFailure(error) {
  openDialog("That did not work", html("p", { role: "alert" }, sentence(error.message)));
}

function button(label, onclick) {
  const locked = { disabled: true, title: READ_ONLY };
  return html("button", { "data-key": label, onclick, ...(mayWrite ? {} : locked) }, label);
}

async function change(stream, path, options) {
  await ask(stream, path, options);
  changes.dispatchEvent(new Event("change"));
}

/** `offer` may map one button's label to what it does. */
function openDialog(title, content, offer = {}) {
  const dialog = byId("dialog");
  const [label, act] = Object.entries(offer)[0] ?? [];
  function onsubmit(event) {
    event.preventDefault();
    dialog.close();
    act().catch(showFailure);
  }
  const buttons = html(
    "div.controls",
    html("button", { type: "button", onclick: () => dialog.close() }, act ? "Cancel" : "Close"),
    act && html("button.primary", label),
  );
  dialog.replaceChildren(html("form", { onsubmit }, html("h2", title), content, buttons));
  dialog.ariaLabel = title;
  dialog.showModal();
}
