// The text that an element shows. Unlike `innerText`, it leaves out what was typed, and enters open shadow trees.

import { FIELDS } from "./privacy.js";

const UNREAD = `${FIELDS},script,style,noscript,template,iframe`;
const MOST_NODES = 50_000;

/** @param {Element} element */
function childrenOf(element) {
  const slotted = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  return slotted.length ? slotted : (element.shadowRoot ?? element).childNodes;
}

/**
 * @param {Element} root
 * @param {number} limit
 * @param {(node: Text) => string} read The part of a text node that is wanted.
 */
export function visibleText(root, limit, read = (node) => node.data) {
  let [text, nodes] = ["", 0];

  /** @param {Element} element */
  function add(element) {
    if (element.matches(UNREAD)) return;
    const { display, visibility, whiteSpace, opacity } = getComputedStyle(element);
    if (display === "none" || opacity === "0") return;
    const edge = display === "table-cell" ? "\t" : /^(inline|contents)/.test(display) ? "" : "\n";
    const isFolded = element.matches("details:not([open])");
    if (element.localName === "br") text += "\n";
    else if (!text.endsWith("\n")) text += edge;
    for (const child of childrenOf(element)) {
      if (text.length >= limit || ++nodes > MOST_NODES) break;
      if (isFolded && child.nodeName !== "SUMMARY") continue;
      if (child instanceof Element) add(child);
      else if (child instanceof Text && visibility === "visible") {
        const words = whiteSpace.startsWith("pre") ? read(child) : read(child).replace(/\s+/g, " ");
        text += /(^|\s)$/.test(text.slice(-1)) && !whiteSpace.startsWith("pre") ? words.trimStart() : words;
      }
    }
    if (edge === "\n" && !text.endsWith("\n")) text += edge;
  }

  if (document.designMode !== "on") add(root);
  return text.trim().slice(0, limit);
}
