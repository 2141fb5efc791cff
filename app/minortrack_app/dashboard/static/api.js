// The REST interface. The token travels only in a header, and is kept only for this tab.

const TOKEN_KEY = "minortrack.token";

export const token = {
  get: () => sessionStorage.getItem(TOKEN_KEY),
  set: (value) => sessionStorage.setItem(TOKEN_KEY, value),
  forget: () => sessionStorage.removeItem(TOKEN_KEY),
};

/** The answer to a call under /v1/streams. A failure is an Error with the server's `code`. */
export async function call(path, { query = {}, body, seconds = 60 } = {}) {
  const parameters = new URLSearchParams(Object.entries(query).filter(([, value]) => value));
  let response, answer;
  try {
    response = await fetch(`v1/streams${path}?${parameters}`, {
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
      headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(1000 * seconds),
    });
    answer = await response.json();
  } catch {
    throw failure();
  }
  if (!response.ok) throw failure(answer.error);
  return answer;
}

export const ask = (id, path, options) => call(`/${encodeURIComponent(id)}${path}`, options);

function failure({ code = "unreachable", message = "the server does not answer" } = {}) {
  return Object.assign(new Error(message), { code });
}
