// Earlier chats, to reopen or delete.

import { call, path } from "../api.js";
import { newSession, reopenSession, session } from "../chat/session.js";
import { forgetTranscript } from "../chat/transcript.js";
import { confirmDeletion, deleteButton } from "../parts/actions.js";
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

export function chatsView(view) {
  const columns = [
    { name: "Last used", style: "time", draw: (chat) => when(chat.last_used) },
    { name: "First question", style: "name", draw: chatName },
    { name: "Turns", style: "number", draw: (chat) => figure(chat.turns) },
    { name: "Delete", style: "control", draw: (chat) => deleteButton(titleOf(chat), () => remove(chat)) },
  ];
  const table = new Table({ label: "Chats", columns, keyOf: (chat) => chat.id });
  const note = emptyNote();
  const lede = "Yours, from the console and the extension. Each is kept for 30 days after its last use.";
  view.root.append(heading("Chats", lede), table.element, note);

  async function remove(chat) {
    const detail = `${titleOf(chat)}\n\nIts ${counted(chat.turns, "turn")}, its traces and its memories go with it.`;
    if (!(await confirmDeletion("Delete this chat?", detail))) return;
    await view.attempt(async () => {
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
