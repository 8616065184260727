// Whose a mute is, and who may change it.

import { call, path } from "../api.js";
import { isMaintainer, isSignedIn } from "../shell/sign-in.js";
import { element } from "./dom.js";

// Without sign-in there is one user, so there is nobody to tell apart.
export const forWhom = (audience) => (isSignedIn() && audience ? ` for ${audience}` : "");
export const byWhom = (person) => (isSignedIn() && person ? ` by ${person}` : "");

export function statusChip({ status, muted_for: audience }) {
  return element(`span.chip.status.${status}`, {}, status + forWhom(audience));
}

/** Whether it is muted for everyone, and the reader is not one who can undo that. */
export const isLocked = (problem) => problem.muted_for === "everyone" && !isMaintainer();

export function muteLabel({ muted_for: audience }) {
  if (audience) return "Unmute";
  return `Mute${forWhom(isMaintainer() ? "everyone" : "me")}`;
}

export function toggleMuted({ id, status }, view) {
  return view.attempt(async () => {
    const changed = await call("PATCH", path`problems/${id}`, { status: status === "muted" ? "open" : "muted" });
    if (!changed.muted_for) return "Unmuted.";
    return `Muted${forWhom(changed.muted_for)}. It is still counted, and no longer announced.`;
  });
}
