// What an empty server shows: ways to send it the first samples.

import { token } from "../api.js";
import { html } from "../dom.js";

export function welcome() {
  const server = new URL(".", location).href.slice(0, -1);
  const header = token.get() ? ' \\\n  -H "Authorization: Bearer $MINORTRACK_TOKEN"' : "";
  const sample = `'{"flow_in": 30.1, "flow_out": 29.9}'`;
  const curl = `curl ${server}/v1/streams/pump/samples \\\n  -d ${sample}`;
  const socket = `${server.replace("http", "ws")}/v1/streams/pump/ws`;
  const ways = {
    "A first sample, which creates its stream": `${curl}${header}`,
    "A file of your own": `minortrack push data.csv --url ${server}`,
    "Simulated sensors": `minortrack demo --url ${server}`,
    "Live sensors: one such object in each websocket message": socket,
  };
  const needsToken =
    "Sending needs the full token: in MINORTRACK_TOKEN, or as a websocket's ?token=.";
  return html(
    "section.welcome",
    { hidden: true },
    html("h1", "No streams yet"),
    html("p", "Send some samples, and they will appear here at once."),
    Object.entries(ways).flatMap(([what, command]) => [html("h2", what), html("pre", command)]),
    token.get() && html("p.note", needsToken),
  );
}
