// Which view is shown. Its address is the page's fragment, as in `#/problems?status=muted`.

import { withQuery } from "../api.js";
import { byId, element, pause, showStatus } from "../parts/dom.js";
import { heading } from "../parts/page.js";

const REFRESH_SECONDS = 2;
let views = [];
let current = null;

export function startRouter(all) {
  views = all;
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

/** Puts a sentence, or an error's, at the foot of the view. */
export const showNews = (news) => showStatus(byId("view-status"), news);

function show() {
  const address = location.hash.replace(/^#\/?/, "") || views[0].path;
  // A narrow screen shows the chat in place of the view, which waits behind it.
  const isChat = address === "chat";
  document.body.classList.toggle("chat-in-front", isChat);
  if (!current || (!isChat && address !== current.address)) {
    current?.leave();
    current = new View(isChat ? views[0].path : address);
  }
  for (const link of document.querySelectorAll("nav a")) {
    const isCurrent = link.hash === `#/${current.section}`;
    link.ariaCurrent = isCurrent ? "page" : null;
  }
}

/** What a view's function is given. It fills `root`, and sets `selection` if questions are to be about what it shows. */
class View {
  #hasLeft = false;
  selection = {};

  constructor(address) {
    const [path, query] = address.split(/\?(.*)/);
    const segments = path.split("/");
    const found = views.find((view) => fits(view.path.split("/"), segments));
    this.address = address;
    this.path = path;
    this.query = Object.fromEntries(new URLSearchParams(query));
    this.section = found?.under ?? segments[0];
    this.root = element("div.sheet");
    byId("view").firstElementChild.replaceWith(this.root);
    showNews();
    const name = document.querySelector(`nav a[href="#/${CSS.escape(this.section)}"]`)?.textContent;
    byId("view").ariaLabel = name;
    document.title = [name, byId("agent").textContent].filter(Boolean).join(" · ");
    this.#draw(found, segments.slice(1));
  }

  async #draw(found, values) {
    try {
      if (!found) throw new Error("The console has no page at this address.");
      await found.draw(this, ...values.map(decodeURIComponent));
    } catch (error) {
      const home = element("a.button", { href: "#/problems" }, "Go to Problems");
      this.root.replaceChildren(heading("This cannot be shown", error.message, home));
    }
  }

  leave() {
    this.#hasLeft = true;
  }

  /** A filter or an order is no step of the history: Back leaves the view. */
  setQuery(changes) {
    for (const [name, value] of Object.entries(changes)) this.query[name] = value || undefined;
    this.address = withQuery(this.path, this.query);
    history.replaceState(null, "", `#/${this.address}`);
  }

  /** Runs an action of the reader's, and says what it returns, or why it failed. */
  async attempt(action) {
    showNews(await action().catch((error) => error));
  }

  /** Draws what `load` gives, now and whenever it changes. Returns a function that loads it again at once. */
  live(load, draw, seconds = REFRESH_SECONDS) {
    let [loads, shown, failure] = [0, null, null];
    const refresh = async () => {
      const mine = ++loads;
      const loaded = await load().catch((error) => error);
      if (mine !== loads || this.#hasLeft) return;
      if (loaded instanceof Error) {
        failure = loaded;
        return showNews(failure);
      }
      if (failure) showNews();
      failure = null;
      const json = JSON.stringify([loaded, this.query]);
      if (json !== shown) draw(loaded);
      shown = json;
    };
    (async () => {
      while (!this.#hasLeft && byId("gate").hidden) {
        if (!loads || !document.hidden) await refresh();
        await pause(seconds);
      }
    })();
    return refresh;
  }
}

function fits(pattern, segments) {
  return pattern.length === segments.length && pattern.every((part, at) => part.startsWith(":") || part === segments[at]);
}
