// Giving a waterfall a link that needs no sign-in, and taking that link back.

import { call, GATEWAY, path } from "../api.js";
import { copyButton, oneAtATime } from "../parts/actions.js";
import { element } from "../parts/dom.js";

export async function sharing(view, token) {
  const address = path`waterfalls/${token}/share`;
  const controls = element("div.sharing");

  const change = (label, method, news) => {
    const send = async () => {
      draw(await call(method, address));
      controls.querySelector("button").focus();
      return news;
    };
    return element("button.quiet", { onclick: oneAtATime(() => view.attempt(send)) }, label);
  };

  function draw({ url }) {
    if (!url) return controls.replaceChildren(change("Share outside the team", "PUT", "The link is ready to copy."));
    // The gateway may know itself by another address than the browser does.
    const link = GATEWAY + url.slice(url.lastIndexOf("/waterfalls/"));
    controls.replaceChildren(
      element("span", {}, "Anyone with the shared link can see this."),
      copyButton("Copy shared link", () => link),
      change("Stop sharing", "DELETE", "The shared link no longer works."),
    );
  }

  draw(await call("GET", address));
  return controls;
}
