// Findings that nobody asked for. The server sends each to one session, so the console's tabs pass them to each other.

import { byId, pause } from "../parts/dom.js";
import { sayFindings } from "./conversation.js";
import { post, session } from "./session.js";

const USUAL_SECONDS = 2;

export async function startNews(user, seconds) {
  const otherTabs = new BroadcastChannel(`tabmate.news:${location.pathname}:${user.id}`);
  otherTabs.onmessage = ({ data }) => sayFindings(data);
  // Chromium does not freeze a hidden tab that holds a lock, and the session's outbox holds only so much.
  navigator.locks?.request("tabmate.news", { mode: "shared" }, () => new Promise(() => {}));
  while (byId("gate").hidden) {
    await pause(Math.max(seconds ?? USUAL_SECONDS, 1));
    // The banner says when the gateway is away.
    const { summary } = await post("interactions").catch(() => ({}));
    if (!summary) continue;
    const news = { text: summary, to: session.id };
    sayFindings(news);
    otherTabs.postMessage(news);
  }
}
