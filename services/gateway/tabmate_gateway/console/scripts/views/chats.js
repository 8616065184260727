// Earlier chats, to reopen or delete.

import { call, path } from "../api.js";
import { confirmWithMemories } from "../chat/going.js";
import { newSession, reopenSession, session } from "../chat/session.js";
import { forgetTranscript } from "../chat/transcript.js";
import { deleteButton, oneAtATime } from "../parts/actions.js";
import { element } from "../parts/dom.js";
import { counted, figure, when } from "../parts/format.js";
import { emptyNote, heading } from "../parts/page.js";
import { Table } from "../parts/table.js";
import { showChat } from "../shell/layout.js";

const titleOf = (chat) => chat.title || "A new chat";

function chatName(chat) {
  const link = element("a.whole", { href: path`#/chats/${chat.id}`, title: chat.title }, titleOf(chat));
  return [link, chat.isOpen && element("span.chip.status.open", {}, "open")];
}

/** Null if they cannot be listed. A chat can be deleted all the same: with memory off, no worker, or a full Redis. */
const memoriesOf = (chat) =>
  call("GET", path`sessions/${chat.id}/memories`).then(
    ({ memories }) => memories,
    () => null,
  );

export function chatsView(view) {
  const columns = [
    { name: "Last used", style: "time", draw: (chat) => when(chat.last_used) },
    { name: "First question", style: "name", draw: chatName },
    { name: "Turns", style: "number", draw: (chat) => figure(chat.turns) },
    { name: "Delete", style: "control", draw: (chat) => deleteButton(titleOf(chat), oneAtATime(() => remove(chat))) },
  ];
  const table = new Table({ label: "Chats", columns, keyOf: (chat) => chat.id });
  const note = emptyNote();
  const lede = "Yours, from the console and the extension. Each is kept for 30 days after its last use.";
  view.root.append(heading("Chats", lede), table.element, note);

  async function remove(chat) {
    await view.attempt(async () => {
      const memories = await memoriesOf(chat);
      const detail = `${titleOf(chat)}\n\nIts ${counted(chat.turns, "turn")} and its traces go with it.`;
      const unlisted = memories ? "" : " So does anything remembered from it, which cannot be listed now.";
      if (!(await confirmWithMemories("Delete this chat?", detail + unlisted, memories ?? []))) return;
      if (chat.id === session.id) await newSession();
      await call("DELETE", path`sessions/${chat.id}`);
      forgetTranscript(chat.id);
      return "The chat was deleted.";
    });
    refresh();
  }

  async function load() {
    const { sessions } = await call("GET", "sessions");
    // Each tab that is opened starts a session, and most are never spoken to.
    return sessions.filter(({ turns }) => turns).map((chat) => ({ ...chat, isOpen: chat.id === session.id }));
  }

  const refresh = view.live(load, (chats) => {
    table.show(chats);
    note.textContent = chats.length ? "" : "No chat yet. Ask the copilot something.";
  });
}

export async function reopenChat(view, id) {
  if (id !== session.id) {
    await reopenSession(id).catch((error) => {
      throw error.status === 404 ? new Error("This chat was deleted, has expired, or is somebody else's.") : error;
    });
  }
  chatsView(view);
  showChat();
}
