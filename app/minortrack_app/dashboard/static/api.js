// The REST interface. The token travels only in a header, and is kept only for this tab.

import { queryString } from "./address.js";

const TOKEN_KEY = "minortrack.token";
const NO_ANSWER = { code: "unreachable", message: "the server does not answer", retryable: true };

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** The answer to a call under /v1. A failure is an Error with the server's `code`. */
export async function call(path, options = {}) {
  const { method = "GET", query = {}, body, seconds = 60, isFile = false } = options;
  let response, answer;
  try {
    response = await fetch(`v1${path}${queryString(query)}`, {
      method,
      body: JSON.stringify(body),
      headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(1000 * seconds),
    });
    answer = await (isFile && response.ok ? response.blob() : response.json());
  } catch {
    throw failure();
  }
  if (!response.ok) throw failure(answer.error);
  return answer;
}

/** The same for one stream. */
export async function ask(id, path, options) {
  // The browser would take an id of dots for a step up the path.
  if (id.startsWith(".")) throw failure({ code: "not_found", message: `there is no stream ${id}` });
  return call(`/streams/${encodeURIComponent(id)}${path}`, options);
}

function failure({ code, message, retryable } = NO_ANSWER) {
  return Object.assign(new Error(message), { code, isOutage: retryable });
}
