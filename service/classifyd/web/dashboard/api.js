// The public API. Every path is relative to the page, so that it works under any prefix.

import { askForKey, storedKey } from "./key.js";

/** A refusal by the service, or the failure to reach it. */
export class Problem extends Error {
  constructor({ code, detail, status, choices }) {
    super(detail);
    Object.assign(this, { code, status, choices });
  }
}

export const networkPath = (name) => `v1/networks/${encodeURIComponent(name)}`;
export const rowPath = (name, key) => `${networkPath(name)}/rows/${encodeURIComponent(key)}`;
export const batchPath = (name, id) => `${networkPath(name)}/batches/${encodeURIComponent(id)}`;

/** Gives the response. When the service wants a key, asks for one and sends the request again. */
export async function send(method, path, { json, body, query, headers = {} } = {}) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  if (json) {
    body = JSON.stringify(json);
    headers["Content-Type"] = "application/json";
  }
  for (;;) {
    const key = storedKey();
    if (key) headers.Authorization = `Bearer ${key}`;
    const response = await fetch(url, { method, body, headers }).catch(() => {
      const detail = "The service cannot be reached. Is it still running?";
      throw new Problem({ code: "unreachable", detail });
    });
    if (response.ok) return response;
    const problem = await problemOf(response);
    if (!["unauthorized", "predict_key"].includes(problem.code)) throw problem;
    // Another request may have asked in the meantime.
    if (key === storedKey() && !(await askForKey(key && problem.message))) {
      throw new Problem({ ...problem, detail: "This service needs its key." });
    }
  }
}

/** A proxy's own errors are not JSON. */
async function problemOf(response) {
  const { status } = response;
  const detail =
    status === 413
      ? "The file is larger than the proxy in front of the service allows."
      : `The service answered with status ${status}.`;
  return new Problem({ status, detail, ...(await response.json().catch(() => ({}))) });
}

export const call = async (method, path, options) => (await send(method, path, options)).json();

export const get = (path, query) => call("GET", path, { query });

/** Only the query of `next` is used: its address may be the one behind a proxy. */
export const nextPath = (path, page) => page.next && path + new URL(page.next).search;

export async function list(path) {
  const items = [];
  for (let next = path; next;) {
    const page = await get(next);
    items.push(...page.items);
    next = nextPath(path, page);
  }
  return items;
}

/** The first page of a list, newest first. */
export const newest = (path, limit = 100) => get(path, { order: "newest", limit });

/** Pages on plain HTTP have no `randomUUID`. */
export const idempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

let changes = Promise.resolve();

/** Changes go one at a time, so that quick ones arrive in the order they were made. */
export function changeNetwork(name, patch) {
  const changed = changes.then(() => call("PATCH", networkPath(name), { json: patch }));
  changes = changed.catch(() => {});
  return changed;
}

export const readNetwork = (name) => changes.then(() => get(networkPath(name)));

export function download(blob, filename) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
