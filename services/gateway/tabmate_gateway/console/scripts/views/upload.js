// Traces from files and examples. Each gets a line in the chat, by name, and the last one's waterfall opens.

import { path, request, tokenOf } from "../api.js";
import { say } from "../chat/conversation.js";
import { post } from "../chat/session.js";
import { oneAtATime } from "../parts/actions.js";
import { element, fromTemplate } from "../parts/dom.js";
import { backLink, heading } from "../parts/page.js";
import { go } from "../shell/router.js";
import { mayUse } from "../shell/sign-in.js";
import { showViewStatus } from "../shell/view.js";

const LARGEST_MB = 64;
const ALL_CLEAR = "I found nothing wrong in that trace. Ask me about it, or look through its waterfall.";

export function uploadView(view) {
  const lede = "Give Tabmate a trace. It finds the cause, to the millisecond, and you can ask about it.";
  const title = heading("Why was that slow?", lede);
  view.root.append(backLink("Requests", "requests"), element("div.stack.reading", {}, title, uploadArea()));
}

export function uploadArea() {
  const area = fromTemplate("upload");
  area.getElementById("file").onchange = ({ target }) => {
    addFiles([...target.files]);
    target.value = "";
  };
  for (const button of area.getElementById("examples").children) {
    const name = `${button.dataset.example}.json`;
    button.onclick = oneAtATime(() => addAll([{ name, read: () => example(name) }], "traces?example=true"));
  }
  return area;
}

export function acceptDrops(page) {
  const setDragging = (on) => document.body.classList.toggle("dragging", on);
  page.ondragover = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDragging(true);
  };
  page.ondragleave = () => setDragging(false);
  page.ondrop = (event) => {
    setDragging(false);
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    addFiles([...event.dataTransfer.files]);
  };
}

const addFiles = (files) => addAll(files.map((file) => ({ name: file.name, read: () => checked(file) })));

async function checked(file) {
  if (!mayUse("chat")) throw new Error("This API key lacks the scope 'chat', which adding a trace needs.");
  if (file.size > LARGEST_MB * 2 ** 20) throw new Error(`It is larger than ${LARGEST_MB} MB.`);
  try {
    await file.slice(0, 1).text();
  } catch {
    throw new Error("It cannot be read. If it is a folder, drop the files in it.");
  }
  if (!file.size) throw new Error("It is empty.");
  return file;
}

async function example(name) {
  const response = await request("GET", `console/examples/${name}`);
  return response.blob();
}

async function addAll(files, route = "traces") {
  const failures = [];
  let toOpen;
  for (const { name, read } of files) {
    showViewStatus(`Analysing ${name}…`);
    try {
      const { summary, traces } = await post(route, await read());
      say({ type: "file", name }, { type: "text", text: summary || ALL_CLEAR });
      toOpen = traces.find(({ findings }) => findings) ?? traces[0];
    } catch (error) {
      if (mayUse("chat")) say({ type: "file", name }, { type: "error", message: error.message });
      failures.push(`${name}: ${error.message}`);
    }
  }
  if (toOpen) go(mayUse("problems") ? path`/requests/${toOpen.id}` : path`/waterfalls/${tokenOf(toOpen)}`);
  // The chat may be out of sight.
  showViewStatus(failures.length ? new Error(failures.join("\n")) : "");
}
