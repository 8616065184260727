// `readPage`: tells the copilot what the user sees. Only the copy that the extension relays is kept.

import { cancel, later, listen } from "./guard.js";
import { FIELDS, address } from "./privacy.js";
import { send } from "./sending.js";
import { visibleText } from "./text.js";

const [LONGEST_TEXT, LONGEST_SELECTION] = [20_000, 4_000];
const [CHANGE_MS, SELECTION_MS] = [1000, 200];
const [FIRST_REPEAT_MS, LAST_REPEAT_MS] = [2000, 60_000];

let [sent, due, repeat, repeatMs] = ["", 0, 0, FIRST_REPEAT_MS];
let isLong = false;

/** @param {Text} node */
function nearTheScreen(node) {
  const box = node.parentElement?.getBoundingClientRect();
  return !box || (box.bottom > -innerHeight && box.top < 2 * innerHeight) ? node.data : "";
}

function selected() {
  const selection = getSelection();
  if (!selection?.rangeCount || selection.isCollapsed) return "";
  const range = selection.getRangeAt(0);
  const shared = range.commonAncestorContainer;
  const root = shared instanceof Element ? shared : shared.parentElement;
  if (!root || root.closest(FIELDS)) return "";
  return visibleText(root, LONGEST_SELECTION, (node) => {
    if (!range.intersectsNode(node)) return "";
    const from = node === range.startContainer ? range.startOffset : 0;
    return node.data.slice(from, node === range.endContainer ? range.endOffset : undefined);
  });
}

function share(isRepeat = false) {
  cancel(due);
  due = 0;
  if (document.hidden || !document.body) return;
  let text = visibleText(document.body, LONGEST_TEXT);
  isLong = text.length > LONGEST_TEXT - 10;
  if (isLong) text = visibleText(document.body, LONGEST_TEXT, nearTheScreen);
  const view = { address: address(location.href), title: document.title.slice(0, 200), text, selection: selected() };
  const written = JSON.stringify(view);
  if (written === sent && !isRepeat) return;
  sent = written;
  send({ view });
}

/** @param {number} ms */
function shareSoon(ms) {
  due ||= later(ms, () => share());
}

/** The page cannot know when a copilot is started in its sidebar, or has forgotten the text. */
function keepSharing() {
  cancel(repeat);
  repeat = later(repeatMs, keepSharing);
  repeatMs = Math.min(2 * repeatMs, LAST_REPEAT_MS);
  share(true);
}

export function shareView() {
  const changed = () => shareSoon(CHANGE_MS);
  const everything = { subtree: true, childList: true, characterData: true, attributes: true };
  new MutationObserver(changed).observe(document, everything);
  listen(document, "DOMContentLoaded", keepSharing);
  listen(document, "visibilitychange", keepSharing);
  listen(window, "pagehide", () => send({ view: { address: "", title: "", text: "" } })); // the next may have no script
  listen(document, "scroll", () => isLong && changed());
  listen(document, "selectionchange", () => {
    cancel(due);
    due = 0;
    shareSoon(SELECTION_MS);
  });
  listen(window, "blur", (event) => {
    if (event.target !== window) return;
    repeatMs = FIRST_REPEAT_MS; // the user may be going to the sidebar
    keepSharing();
  });
  if (document.readyState !== "loading") keepSharing();
}
