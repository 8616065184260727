// Buttons that act once, ask before they delete, and copy.

import { byId, element, icon, pause } from "./dom.js";

/** By the second click of a double click, another button may have come under the pointer. */
export function ignoreSecondClicks() {
  const ignore = (event) => {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignore, { capture: true });
}

/** A handler that does nothing while its last call is under way. */
export function oneAtATime(action) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await action(event);
    } finally {
      isBusy = false;
    }
  };
}

export function confirmDeletion(question, detail) {
  const dialog = byId("confirm");
  byId("confirm-title").textContent = question;
  byId("confirm-detail").textContent = detail;
  for (const button of dialog.querySelectorAll("button")) button.onclick = () => dialog.close(button.value);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

export function deleteButton(name, onclick) {
  const ariaLabel = `Delete: ${name.slice(0, 60)}`;
  return element("button.round.quiet.bin", { ariaLabel, title: "Delete", onclick }, icon("bin"));
}

/** `read` gives the text, or a promise of it. */
export function copyButton(label, read) {
  const button = element("button.copy", { type: "button", ariaLive: "polite" }, label);
  button.onclick = oneAtATime(async () => {
    try {
      await copy(await read());
      button.textContent = "Copied";
    } catch {
      button.textContent = "Could not copy";
    }
    await pause(1.5);
    button.textContent = label;
  });
  return button;
}

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Over plain HTTP, except on localhost, a page has only the old command.
  const fill = (event) => {
    event.preventDefault();
    event.clipboardData.setData("text/plain", text);
  };
  addEventListener("copy", fill, { once: true });
  if (!document.execCommand("copy")) throw new Error("The browser refused to copy.");
}

/** Code whose lines and indentation matter. It scrolls sideways. */
export function codeBlock(code, language) {
  const button = copyButton("Copy", () => code);
  const caption = element("figcaption", {}, element("span", {}, language), button);
  return element("figure.code-block", {}, caption, element("pre", { tabIndex: 0 }, element("code", {}, code)));
}

/** A statement, a command or an address. It wraps, to be read whole. */
export function snippet(text) {
  const button = copyButton("Copy", () => text);
  return element("div.snippet", {}, button, element("pre", {}, element("code", {}, text)));
}
