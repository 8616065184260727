// What a user would call a control, and what a developer would call any other element.

import { FIELDS, withoutValues } from "./privacy.js";
import { visibleText } from "./text.js";

const CONTROLS = `a[href],button,summary,label,${FIELDS},${"button link tab menuitem checkbox radio switch"
  .split(" ")
  .map((role) => `[role=${role}]`)}`;
const LONGEST_LABEL = 60;

/** Such as `img#hero` or `div.banner`. @param {Node | null} node */
export function selector(node) {
  const element = node instanceof Element ? node : node?.parentElement;
  if (!element) return "";
  const classes = [...element.classList].slice(0, 2).map((name) => `.${name}`);
  const id = element.getAttribute("id"); // a form's `id` is its field of that name
  return withoutValues(element.localName + (id ? `#${id}` : classes.join("")), 200);
}

/** The control that an event went to, also inside a component's shadow tree. @param {Event} event */
export function controlOf(event) {
  const path = event.composedPath().filter((target) => target instanceof Element);
  return path.find((element) => element.matches(CONTROLS)) ?? path[0] ?? document.documentElement;
}

/** Only a control gives its text: any other element may hold anything. @param {Element} element */
export function labelOf(element) {
  if (!element.matches(`${CONTROLS},form`)) return selector(element);
  const { labels, type, value } = /** @type {HTMLInputElement} */ (element);
  /** @param {Element | null | undefined} one */
  const textOf = (one) => one && visibleText(one, 4 * LONGEST_LABEL).split("\n")[0];
  /** @param {string} name */
  const attribute = (name) => element.getAttribute(name)?.trim();
  const label =
    attribute("aria-label") ||
    textOf(document.getElementById(attribute("aria-labelledby")?.split(" ")[0] ?? "")) ||
    textOf(labels?.[0]) ||
    (!element.matches(`${FIELDS},form`) && textOf(element)) ||
    (element.localName === "input" && /^(submit|button|reset)$/.test(type) && value) ||
    ["title", "alt", "placeholder", "name"].map(attribute).find(Boolean) ||
    (!element.matches("form") && element.querySelector("img[alt]")?.getAttribute("alt"));
  return label ? withoutValues(label, LONGEST_LABEL) : selector(element);
}
