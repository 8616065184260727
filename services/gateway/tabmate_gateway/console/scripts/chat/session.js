// This tab's session. When it has expired or was deleted, a new one takes its place.

import { call, path, request } from "../api.js";
import { keep, kept } from "./kept.js";

const KEPT = `session:${location.pathname}`;
const GONE = "The last chat was deleted or has expired, so this is a new one.";
let replacing = null;

/** `onOpen` is given the server's view of each session that becomes this tab's, and a note if there is one to make. */
export const session = { id: null, onOpen() {} };

export const readSession = (id = session.id) => call("GET", path`sessions/${id}`);

/** The one that this tab had before it was reloaded, or a new one. */
export async function openSession() {
  const last = kept(KEPT);
  if (!last) return newSession();
  try {
    return await reopenSession(last.id);
  } catch (error) {
    if (error.status !== 404) throw error;
    return newSession(GONE);
  }
}

export async function reopenSession(id) {
  return use(await readSession(id));
}

export async function newSession(note) {
  const made = await call("POST", "sessions", { locales: navigator.languages });
  return use({ ...made, messages: [] }, note);
}

function use(stored, note) {
  session.id = stored.id;
  keep(KEPT, { id: stored.id });
  session.onOpen(stored, note);
  return stored;
}

/** Posts to one of the session's routes. If the session is gone, this fails with a 404 once it has been replaced. */
export async function postOnce(route, body, id = session.id, headers = {}) {
  try {
    return await request("POST", `sessions/${id}/${route}`, body, { headers });
  } catch (error) {
    if (error.status === 404 && id === session.id) {
      replacing ??= replaceIfGone().finally(() => (replacing = null));
      await replacing;
    }
    throw error;
  }
}

/** The same, but what the old session could not take goes to the new one. Gives the reply's JSON. */
export async function post(route, body) {
  const { id } = session;
  const response = await postOnce(route, body).catch((error) => {
    if (error.status === 404 && id !== session.id) return postOnce(route, body);
    throw error;
  });
  return response.json();
}

async function replaceIfGone() {
  const found = await readSession().catch((error) => error);
  if (found.status === 404) await newSession(GONE);
}
