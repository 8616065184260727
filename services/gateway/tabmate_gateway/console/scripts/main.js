// The console: a client of the gateway's public routes, and of nothing else.

import { call } from "./api.js";
import { startComposer } from "./chat/composer.js";
import { startConversation } from "./chat/conversation.js";
import { startMicrophone } from "./chat/microphone.js";
import { startNews } from "./chat/news.js";
import { openSession } from "./chat/session.js";
import { ignoreSecondClicks } from "./parts/actions.js";
import { byId, pause } from "./parts/dom.js";
import { loadKinds } from "./parts/findings.js";
import { showBanner, showUser, watchModel } from "./shell/header.js";
import { startLayout } from "./shell/layout.js";
import { startRouter } from "./shell/router.js";
import { askToSignIn, limitTo, mayUse, startSignIn } from "./shell/sign-in.js";
import { chatsView, reopenChat } from "./views/chats.js";
import { compareView } from "./views/compare.js";
import { extensionView } from "./views/extension.js";
import { memoryView } from "./views/memory.js";
import { passageView } from "./views/passage.js";
import { problemView } from "./views/problem.js";
import { problemsView } from "./views/problems.js";
import { requestsView } from "./views/requests.js";
import { routesView } from "./views/routes.js";
import { traceView, waterfallView } from "./views/trace.js";
import { acceptDrops, uploadView } from "./views/upload.js";
import { usageView } from "./views/usage.js";

/** Each address, its view, and the item of the navigation that it belongs to. */
const VIEWS = [
  { path: "problems", draw: problemsView },
  { path: "problems/:id", draw: problemView },
  { path: "requests", draw: requestsView },
  { path: "requests/:id", draw: traceView },
  { path: "waterfalls/:token", draw: waterfallView, under: "requests" },
  { path: "compare/:before/:after", draw: compareView, under: "requests" },
  { path: "upload", draw: uploadView, under: "requests" },
  { path: "routes", draw: routesView },
  { path: "chats", draw: chatsView },
  { path: "chats/:id", draw: reopenChat },
  { path: "passages/:id", draw: passageView },
  { path: "memory", draw: memoryView },
  { path: "usage", draw: usageView },
  { path: "extension", draw: extensionView },
];

/** Tabmate, or its Redis, may still be starting. The banner says so meanwhile. */
async function untilItWorks(step) {
  for (;;) {
    try {
      const result = await step();
      showBanner();
      return result;
    } catch (error) {
      if (error.status === 401) return null; // signing in reloads the page
      showBanner(`${error.message} Trying again…`, "failed");
      await pause(1.5);
    }
  }
}

/** Nobody, if the key may neither chat nor read problems. */
function whoIsThere() {
  return call("GET", "me").catch((error) => {
    if (error.status !== 403) throw error;
    askToSignIn(error.message);
  });
}

async function start() {
  ignoreSecondClicks();
  const [manifest] = await untilItWorks(() => Promise.all([call("GET", "manifest.json"), loadKinds()]));
  byId("agent").textContent = manifest.name;
  document.title = manifest.name;
  await startSignIn(manifest.auth);
  const user = await untilItWorks(whoIsThere);
  if (!user) return;

  limitTo(user);
  if (mayUse("chat") && !(await startChat(manifest, user))) return;
  showUser(user);
  startLayout();
  acceptDrops(document);
  startRouter(VIEWS);
}

/** Gives whether it has started. */
async function startChat(manifest, user) {
  startConversation(manifest.welcomeMessage, user);
  if (!(await untilItWorks(openSession))) return false;
  watchModel();
  startComposer(manifest.prompts);
  startMicrophone();
  startNews(user, manifest.pollInteractionPeriodSeconds);
  return true;
}

start();
