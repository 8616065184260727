// One view while it is shown: its place in the page, its address, and keeping it up to date.

import { withQuery } from "../api.js";
import { byId, element, pause, showStatus } from "../parts/dom.js";
import { heading } from "../parts/page.js";
import { showModel } from "./header.js";
import { placeAt, rememberPlace, returnTo } from "./places.js";
import { mayUse } from "./sign-in.js";

const REFRESH_SECONDS = 2;
const PLACEHOLDERS = { trace: "Ask about this request", problem: "Ask about this problem" };

/** Puts a sentence, or an error's, at the foot of the view. */
export const showViewStatus = (news) => showStatus(byId("view-status"), news);

/** Says which item of the navigation is shown: there, in the tab's title, and to a screen reader. */
function markSection(section) {
  const links = [...document.querySelectorAll("nav a")];
  const marked = links.find((link) => link.hash === `#/${section}`);
  for (const link of links) link.ariaCurrent = link === marked ? "page" : null;
  marked?.scrollIntoView({ block: "nearest", inline: "center" });
  byId("view").ariaLabel = marked?.textContent;
  document.title = [marked?.textContent, byId("agent").textContent].filter(Boolean).join(" · ");
}

/** What a view's function is given. It fills `root`, and calls `select` if questions are to be about what it shows. */
export class View {
  #route;
  #place;
  #hasLeft = false;
  selection;

  /** `route` is the entry that fits the address, if one does. `previous` is the address of the view before. */
  constructor(address, route, previous) {
    const [path, query] = address.split(/\?(.*)/);
    this.#route = route;
    this.#place = placeAt(address);
    /** What is not in the address, and is to be as it was when the reader comes back. */
    this.kept = this.#place?.kept ?? {};
    this.previous = previous;
    this.address = address;
    this.path = path;
    this.query = Object.fromEntries(new URLSearchParams(query));
    this.root = element("div.sheet", { tabIndex: -1 });
    byId("view").firstElementChild.replaceWith(this.root);
    this.select({});
    showViewStatus();
    markSection(route?.under ?? path.split("/")[0]);
  }

  async draw() {
    try {
      if (!this.#route) throw new Error("The console has no page at this address.");
      const values = this.path.split("/").slice(1).map(decodeURIComponent);
      await this.#route.draw(this, ...values);
    } catch (error) {
      this.select({});
      const home = element("a.button", { href: "#/" }, "Go to the start");
      this.root.replaceChildren(heading("This cannot be shown", error.message, home));
    }
  }

  /** Makes questions be about a `trace` or a `problem`, and says so in the question box. */
  select(selection) {
    if (this.#hasLeft) return;
    this.selection = selection;
    const [kind] = Object.keys(selection);
    byId("question").placeholder = PLACEHOLDERS[kind] ?? "Ask anything";
  }

  /** Takes the keyboard from whatever has it, but not from a question that is half written. */
  takeKeyboard() {
    const question = byId("question");
    if (!(document.activeElement === question && question.value)) this.root.focus();
  }

  leave() {
    rememberPlace(this);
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
        // That Tabmate is away is for the banner to say.
        return loaded.status === 0 && mayUse("chat") ? showModel() : showViewStatus(loaded);
      }
      if (hasFailed) showViewStatus();
      hasFailed = false;
      const json = JSON.stringify([loaded, this.query]);
      if (json !== shown) draw(loaded);
      if (shown === null && this.#place) returnTo(this.#place, this.root);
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
