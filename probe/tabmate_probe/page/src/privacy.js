// Keeps typed values and query values in the browser, also where the app has copied them into a path or a message.

import { listen, safely } from "./guard.js";
import { keep, take } from "./tab.js";

const MOST_VALUES = 100;
const NOT_TYPED = /^(button|submit|reset|image|checkbox|radio|hidden|range|color)$/;

export const FIELDS = "input,textarea,select,[contenteditable]:not([contenteditable=false]),[role=textbox]";

/** In lower case. @type {Set<string>} */
const typed = new Set(take("typed"));
/** What the tab's next page may have in its path or its labels. It takes them out of storage as it starts. */
const toPassOn = new Set();
listen(window, "pagehide", () =>
  keep(
    "typed",
    [...typed].filter((value) => toPassOn.has(value)),
  ),
);
/** @type {Set<string>} */
const queried = new Set();
/** @type {WeakMap<Element, string>} */
const latest = new WeakMap();
/** A field that searches at each key also asks for what is left of a value that is being deleted. */
let newest = "";

/** @type {(values: Set<string>, value: string) => void} */
function remember(values, value) {
  values.delete(value);
  if (value) values.add(value);
  if (values.size > MOST_VALUES) values.delete([...values][0]);
}

/** @param {Element} field */
function valueOf(field) {
  const { type, value, textContent } = /** @type {HTMLInputElement} */ (field);
  return NOT_TYPED.test(type)
    ? ""
    : String(value ?? textContent)
        .trim()
        .toLowerCase();
}

/** @param {Element} field */
export function noteTyping(field) {
  const [before, value] = [latest.get(field) ?? "", valueOf(field)];
  newest = value;
  if (value && before.startsWith(value)) return; // being deleted
  if (value.startsWith(before)) typed.delete(before);
  latest.set(field, value);
  remember(typed, value);
  if (!field.matches("[type=password]")) remember(toPassOn, value);
}

/** A dialog has no field that could be read. */
export function watchPrompts() {
  window.prompt = new Proxy(window.prompt, {
    apply(prompt, self, given) {
      const answer = Reflect.apply(prompt, self, given);
      if (typeof answer === "string") remember(typed, answer.trim().toLowerCase());
      return answer;
    },
  });
}

/** @type {(text: string, value: string, flags: string) => string} */
function blank(text, value, flags) {
  if (value.length > text.length) return text;
  const pattern = value.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  // A short value is also a part of many words.
  return text.replace(RegExp(value.length < 6 ? `(?<!\\w)${pattern}(?!\\w)` : pattern, flags), "?");
}

/** A label or a message, with `?` for each typed or queried value. @type {(text: string, limit: number) => string} */
export function withoutValues(text, limit) {
  address(location.href);
  const shown = Array.from(document.querySelectorAll("input,textarea"), valueOf); // the browser may have filled them
  const values = [...typed, ...shown]
    .filter((value) => value.length > 1)
    .flatMap((value) => [value, safely(encodeURIComponent)(value) ?? value, JSON.stringify(value).slice(1, -1)])
    .sort((a, b) => b.length - a.length);
  let rest = text.slice(0, 10 * limit).replace(/https?:\/\/[^\s"'<>)]+/g, (url) => address(url));
  for (const value of values) rest = blank(rest, value, "gi");
  for (const value of queried) rest = blank(rest, value, "g");
  // A parser's message quotes only a piece of what it was given.
  rest = rest.replace(/"([^"]{3,})"/g, (whole, piece) =>
    [...values, ...queried].some((value) => value.toLowerCase().includes(piece.toLowerCase())) ? '"?"' : whole,
  );
  return rest
    .replace(/([?&][\w.[\]-]+=)[^\s&"')]+/g, "$1")
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, limit);
}

/** @param {string} segment */
function isTyped(segment) {
  try {
    const value = decodeURIComponent(segment).trim().toLowerCase();
    return [value, value.replace(/\.json$/, "")].some((one) => one && (typed.has(one) || one === newest));
  } catch {
    return false;
  }
}

/** @type {(path: string, query: string) => string} */
function pathAndNames(path, query) {
  const names = new Set();
  for (const pair of query.split("&")) {
    const [[name, value] = ["", ""]] = new URLSearchParams(pair);
    const given = pair.includes("=") ? value : name;
    if (given.length > 2) remember(queried, given);
    if (pair.includes("=")) names.add(`${encodeURIComponent(name)}=`);
  }
  const segments = path.split("/").map((segment) => (isTyped(segment) ? "*" : segment.split(";")[0]));
  return segments.join("/") + (names.size ? `?${[...names].join("&")}` : "");
}

/** With no password and no query values, and a fragment only where it is a route. @param {string} url */
export function address(url) {
  if (!URL.canParse(url, document.baseURI)) return "";
  const { origin, pathname, search, hash } = new URL(url, document.baseURI);
  const [route, query = ""] = hash.split("?");
  const fragment = /^#!?\/[^=]*$/.test(route) ? pathAndNames(route, query) : "";
  return (origin + pathAndNames(pathname, search.slice(1)) + fragment).slice(0, 1000);
}
