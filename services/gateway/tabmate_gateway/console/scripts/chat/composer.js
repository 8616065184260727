// The question box, and the ready-made prompts: as buttons above it, and as a menu after `/`.

import { byId, element } from "../parts/dom.js";
import { ask, isRunning, stop } from "./conversation.js";
import { setDraft, startDraft } from "./draft.js";

const INPUT = "${input}";
const [box, menu] = ["question", "prompt-menu"].map(byId);
let offered = [];
let chosen = 0;

export function startComposer(prompts) {
  startDraft();
  const button = (prompt) => element("button", { title: prompt.text, onclick: () => use(prompt) }, prompt.name);
  byId("prompts").append(...prompts.map(button));
  box.addEventListener("input", () => offer(prompts));
  box.addEventListener("focus", () => offer(prompts));
  box.addEventListener("blur", () => (menu.hidden = true));
  menu.onmousedown = (event) => event.preventDefault(); // the box keeps the keyboard
  box.onkeydown = onKey;
  box.form.onsubmit = (event) => {
    event.preventDefault();
    box.focus();
    if (!menu.hidden) return pick(offered[chosen]);
    const question = box.value;
    if (!question.trim() || question.trim() === "/") return;
    setDraft("");
    ask(question);
  };
}

function onKey(event) {
  if (event.isComposing) return;
  if (event.key === "Enter" && !event.shiftKey) box.form.requestSubmit();
  else if (event.key === "Escape" && !menu.hidden) menu.hidden = true;
  else if (event.key === "Escape" && isRunning()) stop();
  else if (event.key === "ArrowDown" && !menu.hidden) choose(chosen + 1);
  else if (event.key === "ArrowUp" && !menu.hidden) choose(chosen - 1);
  else return;
  event.preventDefault();
}

/** A question may begin with a path, such as `/orders`, so the menu shows only while it has something to offer. */
function offer(prompts) {
  const typed = box.value.toLowerCase();
  const fits = ({ name }) => ` ${name.toLowerCase()}`.includes(` ${typed.slice(1)}`);
  offered = typed.startsWith("/") ? prompts.filter(fits) : [];
  const options = offered.map(option);
  if (typed === "/" && !prompts.length) options.push(element("li.aside", {}, "This copilot has no prompts."));
  menu.replaceChildren(...options);
  menu.hidden = !options.length;
  box.removeAttribute("aria-activedescendant");
  if (offered.length) choose(0);
}

function option(prompt, at) {
  const text = element("span", {}, prompt.text.replace(INPUT, "…"));
  const properties = { id: `prompt-${at}`, role: "option", onclick: () => pick(prompt) };
  return element("li", properties, element("b", {}, prompt.name), text);
}

function choose(at) {
  if (!offered.length) return;
  chosen = (at + offered.length) % offered.length;
  [...menu.children].forEach((item, its) => (item.ariaSelected = its === chosen));
  menu.children[chosen].scrollIntoView({ block: "nearest" });
  box.setAttribute("aria-activedescendant", `prompt-${chosen}`);
}

function pick(prompt) {
  setDraft("");
  if (prompt) use(prompt);
}

/** What is in the box becomes the prompt's input. A prompt that takes none leaves it there. */
function use({ text }) {
  const at = text.indexOf(INPUT);
  if (at < 0) return ask(text);
  const input = box.value;
  setDraft(text.slice(0, at) + input + text.slice(at + INPUT.length));
  box.focus();
  box.setSelectionRange(at + input.length, at + input.length);
}
