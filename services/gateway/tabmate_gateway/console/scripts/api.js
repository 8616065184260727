// The gateway's public routes. Their addresses are relative, so the console also works under a proxy's prefix.

import { askToSignIn, bearer } from "./shell/sign-in.js";

/** The gateway's address, as this browser knows it. */
export const GATEWAY = new URL(".", location.href).href.replace(/\/$/, "");

const MOST_IN_A_PAGE = 1000;

class Refusal extends Error {
  /** `status` is 0 when no reply came. */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

/** A file that was dropped on a frame is no instance of this window's `Blob`. */
const isFile = (body) => typeof body?.arrayBuffer === "function";

/** `body` is a file, sent as it is, or anything else, sent as JSON. */
export async function request(method, path, body, { headers, signal } = {}) {
  const token = await bearer();
  const response = await fetch(path, {
    method,
    signal,
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }), ...headers },
    body: isFile(body) ? body : JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("Tabmate cannot be reached. Is it still running?");
  });
  if (response.ok) return response;
  const { detail = `The server answered ${response.status}.` } = await response.json().catch(() => ({}));
  if (response.status === 401) askToSignIn(token ? detail : "");
  throw new Refusal(forAPerson(detail), response.status);
}

/** The API names a bad field by its path, as in `memories[0].text: must not be empty.` */
function forAPerson(detail) {
  const [, field, problem] = detail.match(/^(?:[\w[\]]+\.)*([a-z_]+)(?:\[\d+\])?: (.+)$/) ?? [];
  if (!field) return detail;
  const name = field === "q" ? "search" : field.replaceAll("_", " ");
  const predicate = problem.replace(/^(String|Input|List) /, "");
  return /^[a-z]/.test(predicate) ? `The ${name} ${predicate}` : problem;
}

export async function call(method, path, body) {
  const response = await request(method, path, body);
  return response.json();
}

/** A tag for addresses, which keeps each value inside its own segment: path`traces/${id}`. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** Of a trace's waterfall. The gateway may know itself by another address than the browser does. */
export const tokenOf = ({ waterfall }) => waterfall.split("/").at(-1);

/** The address with those of the parameters that have a value. */
export function withQuery(address, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return query.size ? `${address}?${query}` : address;
}

/** The first `wanted` items of a paged list, which its replies hold under the name of its route. */
export async function listOf(route, query, wanted) {
  const items = [];
  let page;
  do {
    const limit = Math.min(wanted - items.length, MOST_IN_A_PAGE);
    page = await call("GET", withQuery(route, { ...query, limit, cursor: page?.next }));
    items.push(...page[route]);
  } while (page.next && items.length < wanted);
  return { items, total: page.total, hasMore: Boolean(page.next) };
}

/** The typed events of one response, each with the `number` to resume from. EventSource cannot send a bearer token. */
export async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    const frames = (unread + value).split(/\r?\n\r?\n/);
    unread = frames.pop();
    for (const frame of frames) {
      const data = fieldOf(frame, "data");
      if (!data) continue;
      const event = { ...JSON.parse(data), number: fieldOf(frame, "id") };
      // Parsing rounds a large number, and what a user approves must be exact.
      yield event.type === "approval" ? { ...event, source: data } : event;
    }
  }
}

function fieldOf(frame, name) {
  const line = frame.split("\n").find((one) => one.startsWith(`${name}: `));
  return line?.slice(name.length + 2);
}
