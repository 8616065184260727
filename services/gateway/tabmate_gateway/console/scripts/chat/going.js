// Asking before a deletion that takes memories with it.

import { confirmDeletion } from "../parts/actions.js";
import { byId, element } from "../parts/dom.js";
import { counted } from "../parts/format.js";

const QUOTED_CHARACTERS = 300;

export const quoted = ({ text }) => (text.length > QUOTED_CHARACTERS ? `${text.slice(0, QUOTED_CHARACTERS)}…` : text);

const ofKind = (memories, wanted) => memories.filter(({ kind }) => kind === wanted);

/** Such as "1 fact and 2 exchanges". */
export function tally(memories) {
  const kinds = ["fact", "exchange"].filter((kind) => ofKind(memories, kind).length);
  return kinds.map((kind) => counted(ofKind(memories, kind).length, kind)).join(" and ");
}

/** `memories` are those that the server says would go too. Facts come first, as they are the greater loss. */
export function confirmWithMemories(question, detail, memories) {
  const confirmed = confirmDeletion(question, detail);
  if (!memories.length) return confirmed;
  const item = (one) => element("span", { role: "listitem" }, element("span.chip", {}, one.kind), quoted(one));
  const items = [...ofKind(memories, "fact"), ...ofKind(memories, "exchange")].map(item);
  const list = element("span.going", { role: "list", tabIndex: 0, ariaLabel: "Also deleted" }, ...items);
  byId("confirm-detail").append("\n\n", element("b", {}, `This also deletes ${tally(memories)}:`), list);
  return confirmed;
}
