// What the chat keeps in this tab, so that it outlives a reload: its session, transcripts and draft.

const PREFIX = "tabmate.v1.";
const OWNER = `${PREFIX}owner`;

/** Call it before anything is read. What another user left, as when their key was revoked, is thrown away. */
export function keepFor(user) {
  if (sessionStorage.getItem(OWNER) === user.id) return;
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
  sessionStorage.setItem(OWNER, user.id);
}

export const kept = (name) => JSON.parse(sessionStorage.getItem(PREFIX + name));

/** Throws when the tab's storage is full. */
export const keep = (name, value) => sessionStorage.setItem(PREFIX + name, JSON.stringify(value));

export const discard = (name) => sessionStorage.removeItem(PREFIX + name);
