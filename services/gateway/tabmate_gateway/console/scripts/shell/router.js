// Which view is shown. Its address is the page's fragment, as in `#/problems?status=muted`.

import { byId } from "../parts/dom.js";
import { View } from "./view.js";

let routes = [];
let current = null;

export function startRouter(all) {
  routes = all;
  addEventListener("hashchange", () => {
    show();
    // The link that had the keyboard may have gone with its view.
    if (document.activeElement === document.body) byId("view").focus();
  });
  show();
}

export function go(address) {
  location.hash = address;
  show(); // at once, so that what the caller says next is not cleared by the change of view
}

/** The `trace` or the `problem` that the reader is looking at, if any. */
export const selection = () => ({ ...current?.selection });

function show() {
  const address = location.hash.replace(/^#\/?/, "") || routes[0].path;
  // A narrow screen shows the chat in place of the view, which waits behind it.
  const isChat = address === "chat";
  document.body.classList.toggle("chat-in-front", isChat);
  if (!current || (!isChat && address !== current.address)) {
    current?.leave();
    const shown = isChat ? routes[0].path : address;
    current = new View(shown, routeFor(shown));
    current.draw();
  }
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.hash === `#/${current.section}`;
    link.ariaCurrent = isCurrent ? "page" : null;
  }
}

function routeFor(address) {
  const segments = address.split("?")[0].split("/");
  const fits = (parts) => parts.length === segments.length && parts.every((part, at) => part.startsWith(":") || part === segments[at]);
  return routes.find(({ path }) => fits(path.split("/")));
}
