// One view while it is shown: its place in the page, its address, and keeping it up to date.

import { withQuery } from "../api.js";
import { byId, element, pause, showStatus } from "../parts/dom.js";
import { heading } from "../parts/page.js";

const REFRESH_SECONDS = 2;

/** Puts a sentence, or an error's, at the foot of the view. */
export const showViewStatus = (news) => showStatus(byId("view-status"), news);

/** What a view's function is given. It fills `root`, and sets `selection` if questions are to be about what it shows. */
export class View {
  #route;
  #hasLeft = false;
  selection = {};

  /** `route` is the entry that fits the address, if one does. */
  constructor(address, route) {
    const [path, query] = address.split(/\?(.*)/);
    this.#route = route;
    this.address = address;
    this.path = path;
    this.query = Object.fromEntries(new URLSearchParams(query));
    this.section = this.#route?.under ?? path.split("/")[0];
    this.root = element("div.sheet");
    byId("view").firstElementChild.replaceWith(this.root);
    showViewStatus();
    const name = document.querySelector(`nav a[href="#/${CSS.escape(this.section)}"]`)?.textContent;
    byId("view").ariaLabel = name;
    document.title = [name, byId("agent").textContent].filter(Boolean).join(" · ");
  }

  async draw() {
    try {
      if (!this.#route) throw new Error("The console has no page at this address.");
      const values = this.path.split("/").slice(1).map(decodeURIComponent);
      await this.#route.draw(this, ...values);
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
    showViewStatus(await action().catch((error) => error));
  }

  /** Draws what `load` gives, now and whenever it changes. Returns a function that loads it again at once. */
  live(load, draw, seconds = REFRESH_SECONDS) {
    let loads = 0;
    let shown = null;
    let hasFailed = false;
    const refresh = async () => {
      const mine = ++loads;
      const loaded = await load().catch((error) => error);
      if (mine !== loads || this.#hasLeft) return;
      if (loaded instanceof Error) {
        hasFailed = true;
        return showViewStatus(loaded);
      }
      if (hasFailed) showViewStatus();
      hasFailed = false;
      const json = JSON.stringify([loaded, this.query]);
      if (json !== shown) draw(loaded);
      shown = json;
    };
    this.#repeat(refresh, seconds);
    return refresh;
  }

  async #repeat(refresh, seconds) {
    await refresh();
    for (;;) {
      await pause(seconds);
      if (this.#hasLeft || !byId("gate").hidden) return;
      if (!document.hidden) await refresh();
    }
  }
}
