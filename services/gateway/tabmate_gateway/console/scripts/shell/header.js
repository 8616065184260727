// Who is signed in, which model answers and whether it can, and what the user has spent.

import { call } from "../api.js";
import { byId, pause, showStatus } from "../parts/dom.js";
import { figure } from "../parts/format.js";
import { isSignedIn } from "./sign-in.js";

const PROVIDERS = {
  azure: "Azure OpenAI",
  compatible: "OpenAI-compatible",
  openrouter: "OpenRouter",
  openai: "OpenAI",
  local: "local",
};

/** Without `text`, the banner goes. */
export function showBanner(text, state) {
  showStatus(byId("banner"), text);
  byId("banner").dataset.state = state;
}

export function showUser({ id, name, email, maintainer }) {
  const [initial, label] = byId("user").children;
  label.textContent = name || email || id;
  initial.textContent = [...label.textContent][0];
  byId("user").title = [label.textContent, name && email, maintainer && "maintainer"].filter(Boolean).join(" · ");
  byId("user").hidden = !isSignedIn();
  document.querySelector('nav a[href="#/usage"]').hidden = !maintainer;
}

export async function watchModel() {
  showBudget();
  while (byId("gate").hidden) {
    const state = await showModel();
    await pause(state === "ready" ? 10 : 1.5);
  }
}

export async function showModel() {
  const model = await call("GET", "model").catch((error) => ({ name: "", state: "failed", detail: error.message }));
  const pill = byId("model");
  if (!byId("gate").hidden) return showBanner();
  pill.hidden = !model.name;
  pill.lastChild.textContent = model.name;
  pill.title = `${model.name} (${PROVIDERS[model.provider] ?? model.provider})`;
  pill.dataset.state = model.state;
  if (model.state === "ready") showBanner();
  else showBanner(model.detail || `The model is ${model.state}…`, model.state);
  return model.state;
}

export async function showBudget() {
  const { tokens_today: spent, daily_token_budget: budget } = await call("GET", "usage").catch(() => ({}));
  if (budget) byId("budget").textContent = `${figure(spent)} of ${figure(budget)} tokens today`;
}
