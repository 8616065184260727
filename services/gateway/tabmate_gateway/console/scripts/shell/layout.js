// A wide screen has the chat beside the view, as wide as the reader likes. A narrow one shows either.

import { byId } from "../parts/dom.js";
import { go, returnToView } from "./router.js";
import { mayUse } from "./sign-in.js";

const KEPT = "tabmate.chat-width";
const [LEAST_PERCENT, USUAL_PERCENT, MOST_PERCENT] = [24, 36, 70];
const STEPS = { ArrowLeft: 3, ArrowRight: -3 };
const narrow = matchMedia("(width <= 860px)");
const [main, splitter] = [document.querySelector("main"), byId("splitter")];

export function startLayout() {
  for (const part of document.querySelectorAll("main, nav, #show-chat")) part.hidden = false;
  if (!mayUse("chat")) return document.body.classList.add("chat-hidden");
  resize(Number(localStorage.getItem(KEPT)) || USUAL_PERCENT);
  splitter.onpointerdown = (event) => {
    event.preventDefault();
    splitter.setPointerCapture(event.pointerId);
  };
  splitter.onpointermove = (event) => {
    if (!splitter.hasPointerCapture(event.pointerId)) return;
    const { right, width } = main.getBoundingClientRect();
    resize(((right - event.clientX) / width) * 100);
  };
  splitter.onkeydown = ({ key }) => {
    if (key in STEPS) resize(Number(splitter.ariaValueNow) + STEPS[key]);
  };
  splitter.ondblclick = () => resize(USUAL_PERCENT);
  byId("hide-chat").onclick = hideChat;
  byId("show-chat").onclick = showChat;
  if (!narrow.matches) byId("question").focus();
}

/** Brings the chat into sight, and gives it the keyboard. */
export function showChat() {
  document.body.classList.remove("chat-hidden");
  if (narrow.matches) go("/chat");
  else byId("question").focus();
}

function hideChat() {
  if (narrow.matches) returnToView();
  else document.body.classList.add("chat-hidden");
  byId("show-chat").focus();
}

function resize(wanted) {
  const percent = Math.min(Math.max(wanted, LEAST_PERCENT), MOST_PERCENT);
  main.style.setProperty("--chat-width", `${percent}%`);
  splitter.ariaValueNow = Math.round(percent);
  localStorage.setItem(KEPT, percent);
}
