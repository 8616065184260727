// Findings that nobody asked for. The server sends each to one session, so the console's tabs pass them to each other.

import { byId, pause } from "../parts/dom.js";
import { say } from "./conversation.js";
import { post, session } from "./session.js";

const USUAL_SECONDS = 2;
const FIGURES_AND_LINKS = /[\d.,]+ ?(%|[mµ]?s\b|times\b)|\]\(\S+\)/g;
const firstRecipients = new Map();

export async function startNews(user, seconds) {
  const otherTabs = new BroadcastChannel(`tabmate.news:${location.pathname}:${user.id}`);
  otherTabs.onmessage = ({ data }) => sayOnce(data);
  // Chromium does not freeze a hidden tab that holds a lock, and the session's outbox holds only so much.
  navigator.locks?.request("tabmate.news", { mode: "shared" }, () => new Promise(() => {}));
  while (byId("gate").hidden) {
    await pause(Math.max(seconds ?? USUAL_SECONDS, 1));
    // The banner says when the gateway is away.
    const { summary } = await post("interactions").catch(() => ({}));
    if (!summary) continue;
    const news = { text: summary, to: session.id };
    sayOnce(news);
    otherTabs.postMessage(news);
  }
}

/** The server notifies each session of a problem once, so another tab's session may get what this tab has shown. */
function sayOnce({ text, to }) {
  const key = `${session.id} ${text.replace(FIGURES_AND_LINKS, "")}`;
  if (!firstRecipients.has(key)) firstRecipients.set(key, to);
  if (firstRecipients.get(key) === to) say({ type: "text", text });
}
