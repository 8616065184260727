// What is in the question box. It outlives a reload.

import { byId } from "../parts/dom.js";
import { keep, kept } from "./kept.js";

const box = byId("question");

export function startDraft() {
  box.value = kept("draft") ?? "";
  box.addEventListener("input", () => keep("draft", box.value));
}

export function setDraft(text) {
  box.value = text;
  box.dispatchEvent(new Event("input"));
}

/** Returns a question that failed to the box, unless another is being written. */
export function giveBack(question) {
  if (!box.value) setDraft(question);
}

export function takeBack(question) {
  if (box.value === question) setDraft("");
}
