// Which view is shown. Its address is the page's fragment, as in `#/problems?status=muted`.

import { forgetPlace } from "./places.js";
import { mayUse } from "./sign-in.js";
import { View } from "./view.js";

let routes = [];
let current = null;

export function startRouter(all) {
  routes = all;
  // Only going back returns to a place. Any other link opens its view at the top.
  addEventListener("click", ({ target }) => {
    const link = target.closest("a:not(.back)");
    if (link) forgetPlace(link.hash.slice(2));
  });
  addEventListener("hashchange", () => {
    show();
    // The link that had the keyboard may have gone with its view.
    if (document.activeElement === document.body) current.root.focus();
  });
  show();
}

export function go(address) {
  location.hash = address;
  show(); // at once, so that what the caller says next is not cleared by the change of view
}

/** From the chat of a narrow screen, back to the view that waits behind it. */
export const returnToView = () => go(`/${current.address}`);

/** The `trace` or the `problem` that the reader is looking at, if any. */
export const selection = () => ({ ...current?.selection });

function show() {
  const home = mayUse("problems") ? "problems" : "chats";
  const address = location.hash.replace(/^#\/?/, "") || home;
  // A narrow screen shows the chat in place of the view, which waits behind it.
  const isChat = address === "chat" && mayUse("chat");
  document.body.classList.toggle("chat-in-front", isChat);
  if (!current || (!isChat && address !== current.address)) {
    current?.leave();
    const shown = isChat ? home : address;
    current = new View(shown, routeFor(shown), current?.address);
    current.draw();
  }
}

function routeFor(address) {
  const segments = address.split("?")[0].split("/");
  const fits = (parts) =>
    parts.length === segments.length && parts.every((part, at) => part.startsWith(":") || part === segments[at]);
  return routes.find(({ path }) => fits(path.split("/")));
}
