// An OpenID sign-in or an API key. Either is kept for this tab alone.

import { byId } from "../parts/dom.js";

const KEY = "tabmate.key";
const HERE = new URL(".", location.href).href;
let openId = null;
let renewal = null;
let hasToken = false;
let me = { scopes: [] };

export async function startSignIn(auth) {
  byId("key-form").onsubmit = async (event) => {
    event.preventDefault();
    const key = byId("key").value.trim();
    if (!/^[!-~]+$/.test(key)) return askToSignIn("That API key is not known.");
    await openId?.removeUser(); // its token, though refused, would be sent in place of the key
    sessionStorage.setItem(KEY, key);
    location.reload();
  };
  byId("sign-out").onclick = () => {
    sessionStorage.clear();
    location.reload();
  };
  if (auth) await startOpenId(auth);
  hasToken = Boolean(await bearer());
  byId("sign-out").hidden = !hasToken;
}

export const isSignedIn = () => hasToken;

/** An API key may lack `chat` or `problems`. What is marked as needing that scope is then out of sight. */
export function limitTo(user) {
  me = user;
  for (const scope of ["chat", "problems"]) document.body.classList.toggle(`lacks-${scope}`, !mayUse(scope));
}

export const mayUse = (scope) => me.scopes.includes(scope);

export const isMaintainer = () => me.maintainer;

async function startOpenId({ url, clientId, scope }) {
  openId = new oidc.UserManager({
    authority: url,
    client_id: clientId,
    scope,
    redirect_uri: HERE,
    stateStore: new oidc.WebStorageStateStore({ store: sessionStorage }),
    automaticSilentRenew: false, // a sleeping tab's timers are late, so `bearer` renews when it is asked
  });
  const failed = (error) => askToSignIn(`Signing in failed: ${error.message}`);
  byId("sign-in").hidden = false;
  byId("sign-in").onclick = () => openId.signinRedirect({ state: location.hash }).catch(failed);
  if (new URLSearchParams(location.search).has("state")) {
    // `state` is the view that was asked for before signing in.
    const { state } = await openId.signinRedirectCallback().catch((error) => {
      failed(error);
      return error;
    });
    history.replaceState(null, "", HERE + (state ?? ""));
  }
}

export async function bearer() {
  const user = await openId?.getUser();
  if (!user) return sessionStorage.getItem(KEY);
  if (!(user.refresh_token && user.expires_in < 30)) return user.access_token;
  // A refresh token may be good only once, so requests that meet here share one renewal.
  renewal ??= openId
    .signinSilent()
    .catch(() => user)
    .finally(() => (renewal = null));
  return (await renewal).access_token;
}

export function askToSignIn(problem) {
  if (problem) byId("gate-problem").textContent = problem;
  for (const part of document.querySelectorAll("main, nav, #model, #user, #show-chat, #sign-out")) part.hidden = true;
  if (!byId("gate").hidden) return;
  byId("gate").hidden = false;
  byId(openId ? "sign-in" : "key").focus();
}
