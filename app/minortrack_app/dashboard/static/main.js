// Opens the page that the address names, polls the server for it, and keeps the tab's title true.
//
// A page has an `element`, `load()`, `draw(loaded)`, which returns its title, and `close()`.

import { here, link } from "./address.js";
import { token } from "./api.js";
import { byId, html, patch } from "./dom.js";
import { sentence } from "./format.js";
import { changes, learnAccess } from "./operator.js";
import { EventPage } from "./pages/event.js";
import { FleetPage } from "./pages/fleet.js";
import { StreamPage } from "./pages/stream.js";
import { OWN_ZONE, chooseZone, when, zone } from "./time.js";

const POLL_MS = 1000;
const HIDDEN_POLL_MS = 3000;
const LONGEST_REST_MS = 5000;
const REST_PER_WORK = 4;

const main = document.querySelector("main");
let page = null;
let openPath = null;
let timer;
let latestPoll = 0;
let answeredAt = null;
let knowsAccess = false;

async function poll() {
  clearTimeout(timer);
  const [thisPoll, start, address] = [++latestPoll, performance.now(), here()];
  open(address);
  const outcome = await load().catch((error) => error);
  if (thisPoll !== latestPoll) return;
  if (outcome.code === "unauthorized") return showLocked();
  const rest = Math.min(REST_PER_WORK * (performance.now() - start), LONGEST_REST_MS);
  timer = setTimeout(poll, Math.max(document.hidden ? HIDDEN_POLL_MS : POLL_MS, rest));
  byId("locked").hidden = true;
  if (outcome.isOutage) return showOutage(outcome);
  answeredAt = Date.now() / 1000;
  showConnection("Connected", "good");
  if (outcome instanceof Error) return showRefusal(outcome, address);
  if (!page.element.isConnected) main.replaceChildren(page.element);
  setTitle(page.draw(outcome));
}

async function load() {
  const [loaded] = await Promise.all([page.load(), knowsAccess || learnAccess()]);
  knowsAccess = true;
  return loaded;
}

function open({ stream, event }) {
  const path = JSON.stringify([stream, event]);
  if (path !== openPath) {
    close();
    [openPath, answeredAt] = [path, null];
    byId("dialog").close();
    main.replaceChildren();
    setTitle(stream);
  }
  if (stream === null) page ??= new FleetPage();
  else page ??= event === null ? new StreamPage(stream) : new EventPage(stream, event);
}

function close() {
  page?.close();
  page = null;
}

function showRefusal(error, { stream, event }) {
  close();
  const name = event === null ? stream : `${stream}, event ${event}`;
  const state = { not_found: "Not found", quarantined: "Quarantined" }[error.code] ?? "Unavailable";
  const up = event !== null && html("a", { href: link({ stream }) }, stream);
  const view = html(
    "div.refusal",
    html("nav.trail", html("a", { href: "#" }, "Fleet"), up),
    html("header", html("div.heading", html("h1", name ?? "Fleet"), html("span.badge", state))),
    html("p.banner.warn", sentence(error.message)),
  );
  if (!main.firstChild?.isEqualNode(view)) main.replaceChildren(view);
  setTitle(name ? `${state}: ${name}` : state);
}

function showLocked() {
  byId("refused").hidden = !token.get();
  token.forget();
  knowsAccess = false;
  close();
  main.replaceChildren();
  byId("locked").hidden = false;
  showConnection("Locked", "warn");
  setTitle("Locked");
  byId("token").focus();
}

function showOutage(error) {
  knowsAccess = false;
  const age = answeredAt ? ` What you see is from ${when(answeredAt)}.` : "";
  showConnection("Disconnected", "bad", `${sentence(error.message)} Trying again.${age}`);
  setTitle("Disconnected");
}

function showConnection(words, tone, outage = "") {
  byId("connection").className = `badge ${tone}`;
  patch(byId("connection"), words);
  patch(byId("outage"), outage);
  byId("outage").hidden = !outage;
  main.classList.toggle("stale", Boolean(outage));
  byId("forget").hidden = !token.get();
}

function setTitle(words) {
  document.title = words ? `${words} · minortrack` : "minortrack";
}

byId("locked").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  poll();
};
byId("forget").onclick = () => {
  token.forget();
  poll();
};
const zones = [...new Set([OWN_ZONE, "UTC"])];
byId("zone").append(...zones.map((name) => html("option", { selected: name === zone }, name)));
byId("zone").onchange = (event) => chooseZone(event.target.value);
addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", poll);
changes.addEventListener("change", poll);
poll();
