// See, search, add and delete memories.

import { call, listOf, path } from "../api.js";
import { confirmWithMemories, quoted, tally } from "../chat/going.js";
import { confirmDeletion, deleteButton, oneAtATime } from "../parts/actions.js";
import { drawList, element } from "../parts/dom.js";
import { when } from "../parts/format.js";
import { emptyNote, heading, searchBox, toolbar } from "../parts/page.js";

const PAGE = 30;
const REFRESH_SECONDS = 10;
const FROM_CHATS = "The lines that name it are also taken out of your chats.";
const ALL_GO =
  "Every fact and exchange goes, whatever the search shows. The copilot no longer reads what your chats hold so far, " +
  "and the turns that stored a fact are erased. This cannot be undone.";

export function memoryView(view) {
  let shown = PAGE;
  const list = element("ul", { id: "memories", ariaLabel: "Memories" });
  const [note, deleted] = [emptyNote(), element("div", { id: "deleted", role: "status" })];
  const search = searchBox(view, "Search memories", () => refresh());
  const fact = element("input", {
    placeholder: "Add a fact",
    ariaLabel: "A fact to remember",
    maxLength: 4000,
    required: true,
  });
  const form = element("form.row", { onsubmit: oneAtATime(remember) }, fact, element("button", {}, "Remember"));
  const more = element("button.more", { hidden: true, onclick: showMore }, "Show more");
  const forgetAll = element("button.danger", { hidden: true, onclick: forgetEverything }, "Delete all");
  const lede = "Facts and earlier exchanges, kept across tabs. Each question recalls those that fit.";
  view.root.append(heading("Memory", lede, forgetAll), form, toolbar(search), deleted, list, note, more);

  async function remember() {
    await view.attempt(async () => {
      if (!fact.value.trim()) throw new Error("Write the fact first.");
      await call("POST", "memories", { memories: [{ text: fact.value }] });
      fact.value = "";
      search.value = "";
      view.setQuery({ q: "" });
    });
    refresh();
  }

  async function forget(memory) {
    await view.attempt(async () => {
      const { memories } = await call("GET", path`memories/${memory.id}/dependants`);
      if (!(await confirmWithMemories("Delete this memory?", `${quoted(memory)}\n\n${FROM_CHATS}`, memories))) return;
      const { also_deleted: others = [] } = await call("DELETE", path`memories/${memory.id}`);
      const lead = others.length ? `Deleted, with ${tally(others)}:` : "Deleted:";
      const lines = [memory, ...others].map((one) => element("li", {}, quoted(one)));
      deleted.replaceChildren(element("b", {}, lead), element("ul", {}, ...lines));
    });
    refresh();
  }

  async function forgetEverything() {
    if (!(await confirmDeletion("Delete every memory?", ALL_GO))) return;
    await view.attempt(async () => {
      await call("DELETE", "memories");
      deleted.replaceChildren();
    });
    refresh();
  }

  function showMore() {
    shown += PAGE;
    refresh();
  }

  function item(memory) {
    const about = element("small", {}, element("span.chip", {}, memory.kind), when(memory.created_at));
    const bin = deleteButton(memory.text, oneAtATime(() => forget(memory)));
    return element("li", { className: memory.kind }, element("p", {}, memory.text), about, bin);
  }

  function draw({ items, hasMore }) {
    const memories = items.filter(({ matches }) => matches !== false);
    drawList(list, memories, ({ id }) => id, item);
    more.hidden = !hasMore;
    forgetAll.hidden = !items.length;
    const nothing = view.query.q ? "Nothing matches." : "Nothing is remembered yet.";
    note.textContent = memories.length ? "" : nothing;
  }

  const load = () => listOf("memories", { q: view.query.q }, shown);
  const refresh = view.live(load, draw, REFRESH_SECONDS);
}
