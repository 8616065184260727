// The source of an answer: a passage from the team's documents, as text.

import { call, path } from "../api.js";
import { element } from "../parts/dom.js";
import { heading } from "../parts/page.js";

export async function passageView(view, id) {
  const passage = await call("GET", path`passages/${id}`);
  const title = heading(passage.heading || passage.file, `From ${passage.file}`);
  view.root.append(element("div.stack.reading", {}, title, element("p.passage", {}, passage.text)));
}
