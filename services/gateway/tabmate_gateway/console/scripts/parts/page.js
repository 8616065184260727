// What every view is made of: a heading, a search box, figures, and a note for when there is nothing to show.

import { lastAddress } from "../shell/places.js";
import { element, icon } from "./dom.js";

const TYPING_MS = 200;

export function heading(title, lede, ...actions) {
  const words = element("div", {}, element("h2", {}, title), lede && element("p.lede", {}, lede));
  return element("div.heading", {}, words, element("div.actions", {}, ...actions));
}

/** The line of a list's search box, filters and buttons. */
export const toolbar = (...tools) => element("div.tools", {}, ...tools);

/** To a list, it keeps the filters that the reader had there. */
export function backLink(name, address) {
  return element("a.button.quiet.back", { href: `#/${lastAddress(address)}` }, icon("back"), name);
}

/** Keeps its words in the address, as `q`. */
export function searchBox(view, label, onChange) {
  const box = element("input.search", { type: "search", placeholder: label, ariaLabel: label, maxLength: 200 });
  box.value = view.query.q ?? "";
  let timer;
  box.oninput = () => {
    view.setQuery({ q: box.value.trim() });
    clearTimeout(timer);
    timer = setTimeout(onChange, TYPING_MS);
  };
  return box;
}

/** `figures` maps each label to its value. */
export function tiles(figures) {
  const tile = ([label, value]) => element("div", {}, element("dt", {}, label), element("dd", {}, value));
  return element("dl.tiles", {}, ...Object.entries(figures).map(tile));
}

/** A line under a list, which is out of sight while it has no text. */
export const emptyNote = () => element("p.empty", { role: "status" });

/** A bar whose length is a share, from 0 to 1. */
export function meter(share) {
  const bar = element("i.meter");
  bar.style.setProperty("--share", share || 0);
  return bar;
}
