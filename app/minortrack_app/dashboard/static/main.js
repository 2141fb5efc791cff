// Polls the server, and chooses what to show: a token form, a welcome, or streams.

import { token } from "./api.js";
import { byId, patch } from "./dom.js";
import { clock, sentence } from "./format.js";
import { StreamList } from "./stream-list.js";
import { StreamPage } from "./stream-page.js";

const POLL_MS = 1000;

const list = new StreamList(poll);
let page = null;
let timer;
let latestPoll = 0;
let answeredAt = null;

async function poll() {
  clearTimeout(timer);
  const thisPoll = ++latestPoll;
  const outcome = await list.fetch().catch((error) => error);
  if (thisPoll !== latestPoll) return;
  const isLocked = outcome.code === "unauthorized";
  if (!isLocked && !document.hidden) timer = setTimeout(poll, POLL_MS);
  if (isLocked) showLocked();
  else if (outcome instanceof Error) showOutage(outcome);
  else showStreams(outcome);
}

function showStreams(listing) {
  answeredAt = Date.now() / 1000;
  const { streams } = listing;
  const watched =
    streams.find((stream) => stream.condition === "alarm") ??
    streams.find((stream) => stream.alarm !== null);
  const id = location.hash.slice(1).split("/")[0] || // as in #STREAM/events/ID
    (watched ?? streams[0])?.id;
  if (id && !location.hash) history.replaceState(null, "", `#${id}`);
  show(streams.length ? "workspace" : "empty");
  showConnection("Connected", "good");
  list.draw(listing, id);
  open(streams.length ? id : null);
  page?.refresh();
}

function showLocked() {
  byId("refused").hidden = !token.get();
  token.forget();
  open(null);
  list.draw({ streams: [] });
  show("locked");
  showConnection("Locked", "warn");
  byId("token").focus();
}

function showOutage(error) {
  const age = answeredAt ? ` What you see is from ${clock(answeredAt)}.` : "";
  showConnection("Disconnected", "bad", `${sentence(error.message)} Trying again.${age}`);
}

function showConnection(words, tone, outage = "") {
  byId("connection").className = `badge ${tone}`;
  patch(byId("connection"), words);
  patch(byId("outage"), outage);
  byId("outage").hidden = !outage;
  byId("workspace").classList.toggle("stale", Boolean(outage));
  byId("forget").hidden = !token.get();
}

function show(view) {
  for (const id of ["locked", "empty", "workspace"]) byId(id).hidden = id !== view;
}

function open(id) {
  if (page?.id === id) return;
  page?.close();
  page = id ? new StreamPage(id, document.querySelector("main")) : null;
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
for (const place of document.querySelectorAll("[data-server]")) {
  const address = new URL(".", location).href.slice(0, -1);
  place.textContent = address.replace("http", place.dataset.server);
}
addEventListener("hashchange", poll);
document.addEventListener("visibilitychange", poll);
poll();
