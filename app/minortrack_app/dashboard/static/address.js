// The address holds the whole view, so that Back, reloading and links all work. It never acts.
//
//   #?search=pump&condition=alarm     the fleet
//   #STREAM?start=100&end=200         a stream
//   #STREAM/events/7                  one of its events

/** The present address. `range` has those of `start`, `end` and `last` that make sense. */
export function here() {
  const [path, ...rest] = location.hash.slice(1).split("?");
  const query = Object.fromEntries(new URLSearchParams(rest.join("?")));
  const [stream, part, event] = path.split("/").map(decode);
  const [start, end, last] = [query.start, query.end, query.last].map(wholeNumber);
  return {
    stream: stream || null,
    event: part === "events" ? wholeNumber(event) : null,
    query,
    range:
      start !== null && start < end ? { start, end } : { last: last || null, end: end || null },
  };
}

export function link({ stream = null, event = null, query = {} }) {
  const name = encodeURIComponent(stream ?? "").replaceAll("%3A", ":");
  return `#${name}${event === null ? "" : `/events/${event}`}${queryString(query)}`;
}

/** Show the same page with another query, as a step that Back undoes. */
export function go(query) {
  location.hash = link({ ...here(), query });
}

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

const wholeNumber = (text) => (/^\d{1,15}$/.test(text) ? Number(text) : null);

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
