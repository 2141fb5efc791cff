// Streams a simulated pipe junction, where inflow = left + right, and prints what was learned.
//
//   node --experimental-websocket example.mjs [SERVER] [STREAM]      (no flag from Node 22 on)

import { Producer } from "./minortrack.mjs";

const [server = "http://127.0.0.1:8000", stream = "junction"] = globalThis.process?.argv.slice(2) ?? [];
const token = globalThis.process?.env.MINORTRACK_TOKEN;

async function call(method, path, body) {
  const response = await fetch(`${server}/v1/streams/${stream}${path}`, {
    method,
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error.message);
  return result;
}

function measure() {
  const [left, right] = [10 + 4 * Math.random(), 20 + 4 * Math.random()];
  return [left + right, left, right].map((flow) => flow + 0.02 * (Math.random() - 0.5));
}

await call("PUT", "", { dim: 3, channels: ["inflow", "left", "right"], tracker: { center: true } });

const producer = new Producer(server, stream, { token });
const frames = Array.from({ length: 200 }, () => Array.from({ length: 10 }, measure));
const replies = await Promise.all(frames.map((samples) => producer.send(samples)));
producer.close();

const { equations } = await call("GET", "/components");
console.log(`After ${replies.at(-1).n_samples} samples: ${equations[0]}`);
