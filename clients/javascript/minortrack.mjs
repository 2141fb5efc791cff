// An exactly-once producer for minortrack, for browsers and Node. It has no dependencies.
// docs/protocol.md describes what it does. Node 20 and 21 need --experimental-websocket.

const REFUSED = 1008; // close codes after which reconnecting would not help
const TOO_LARGE = 1009;
const HEARTBEATS_PER_TIMEOUT = 4;

export class ServiceError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Producer {
  #address;
  #options;
  #socket = null;
  #unanswered = []; // frames that have had no reply, oldest first
  #first = 0; // the number of the oldest of them
  #failure = null;
  #failingSince = null;
  #delay = 0;
  #timer = null;
  #watchdog = null;

  /**
   * `dtype` is "real" or "complex". A connection counts as lost after `timeout` seconds of silence,
   * and the producer gives up `retryFor` seconds after that. A busy server is not silent.
   * With `period` and `maxAge`, objects create a stream of readings. `dedupe` skips an object with
   * the time and values of a recent one.
   */
  constructor(server, stream, options = {}) {
    const { token, dtype = "real", maxUnanswered = 1000, retryFor = 60 } = options;
    const { timeout = Math.min(Math.max(retryFor, 2), 20) } = options;
    const heartbeat = Math.min(Math.max(timeout / HEARTBEATS_PER_TIMEOUT, 0.1), 3600);
    const base = server.replace(/^http/, "ws").replace(/\/$/, "");
    const random = crypto.getRandomValues(new Uint32Array(4));
    this.#address = new URL(`${base}/v1/streams/${encodeURIComponent(stream)}/ws`);
    this.#address.searchParams.set("producer", random.join("-"));
    this.#address.searchParams.set("dtype", dtype);
    this.#address.searchParams.set("heartbeat", heartbeat);
    const readings = { period: options.period, max_age: options.maxAge, dedupe: options.dedupe };
    for (const [name, value] of Object.entries(readings)) {
      if (value != null) this.#address.searchParams.set(name, value);
    }
    if (token) this.#address.searchParams.set("token", token); // browsers cannot set headers
    this.#options = { maxUnanswered, retryFor, heartbeat };
  }

  /**
   * Send one sample, `[1, 2]` or `{ time: new Date(), flow: 1 }`, or a list of such. Resolves to the
   * reply once they are stored. There is no need to wait for it before sending more.
   */
  send(samples) {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      if (this.#unanswered.length >= this.#options.maxUnanswered) {
        throw new ServiceError({ code: "buffer_full", message: "too many frames await a reply" });
      }
      const frame = { text: JSON.stringify(samples, plain), resolve, reject };
      this.#unanswered.push(frame);
      if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(frame.text);
      else if (!this.#socket && !this.#timer) this.#connect();
    });
  }

  /** Stop. Await the replies first: a frame that has had none is rejected. */
  close() {
    this.#fail({ code: "closed", message: "the producer is closed" });
  }

  #connect() {
    this.#timer = null;
    this.#address.searchParams.set("first", this.#first);
    const socket = (this.#socket = new WebSocket(this.#address));
    let lastError = null;
    let missed = 0;
    const onLost = ({ code, reason }) => {
      if (this.#socket !== socket) return;
      this.#disconnect();
      if (code === TOO_LARGE) this.#fail({ code: "too_large", message: "a frame is too large" });
      else if (code === REFUSED) this.#fail(lastError ?? { code: reason, message: reason });
      else if (this.#unanswered.length) this.#retry(lastError);
    };
    // Counting intervals, and not seconds, keeps a pause of this program from looking like the server's.
    this.#watchdog = setInterval(() => {
      if (++missed > HEARTBEATS_PER_TIMEOUT) onLost({});
    }, 1000 * this.#options.heartbeat);
    socket.onopen = () => this.#unanswered.forEach((frame) => socket.send(frame.text));
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      missed = 0;
      if (reply.type === "heartbeat") return;
      lastError = reply.error ?? null;
      if (this.#socket === socket && !lastError?.retryable) this.#answer(reply);
    };
    // Node reports a failed connection by an error alone, and browsers by a close as well.
    socket.onclose = socket.onerror = onLost;
  }

  #disconnect() {
    const socket = this.#socket;
    this.#socket = null;
    clearInterval(this.#watchdog);
    socket?.close();
  }

  #answer(reply) {
    if (reply.incarnation) this.#address.searchParams.set("incarnation", reply.incarnation);
    const frame = this.#unanswered.shift();
    this.#first = reply.frame + 1;
    this.#failingSince = null;
    this.#delay = 0;
    if (reply.error) frame.reject(new ServiceError(reply.error));
    else frame.resolve(reply);
  }

  #retry(cause) {
    this.#failingSince ??= Date.now();
    if (Date.now() - this.#failingSince >= 1000 * this.#options.retryFor) {
      const message = `no answer from ${this.#address.host}: is it running, and the token right?`;
      this.#fail(cause ?? { code: "unreachable", message });
      return;
    }
    this.#delay = Math.min(1.5 * this.#delay + 20, 3000);
    this.#timer = setTimeout(() => this.#connect(), this.#delay * (0.5 + Math.random() / 2));
  }

  #fail(error) {
    this.#failure ??= new ServiceError(error);
    clearTimeout(this.#timer);
    this.#disconnect();
    for (const frame of this.#unanswered.splice(0)) frame.reject(this.#failure);
  }
}

// JSON would write a typed array as an object, and infinity or an invalid date as a missing value.
function plain(key, value) {
  if (key === "time" && (Number.isNaN(value) || (value === null && this[key] !== null))) {
    throw new ServiceError({ code: "invalid_time", message: "the time is not a valid date" });
  }
  if (value === Infinity || value === -Infinity) {
    throw new ServiceError({ code: "not_finite", message: "values must be finite" });
  }
  return ArrayBuffer.isView(value) ? Array.from(value) : value;
}
