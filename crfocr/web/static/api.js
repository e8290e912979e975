// Requests to the server. Their addresses are relative, and so carry the page's token.

const UNREACHABLE = "The server does not answer. If it was restarted, open the address it printed.";

export async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  if (!response || response.status === 401) throw new Error(UNREACHABLE);
  if (response.ok) return response;
  const { detail = "the server failed; see its terminal" } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(detail), { status: response.status });
}

export async function get(path) {
  return (await request(path)).json();
}

// With `keepalive`, the request outlives the tab.
export async function post(path, body = {}, keepalive = false) {
  const headers = { "Content-Type": "application/json" };
  const options = { method: "POST", headers, body: JSON.stringify(body), keepalive };
  return (await request(path, options)).json();
}
