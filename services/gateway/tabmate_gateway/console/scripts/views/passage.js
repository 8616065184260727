// The source of an answer: a section of the team's documents, with the passage that the model was given marked.

import { call, path } from "../api.js";
import { element } from "../parts/dom.js";
import { markdown } from "../parts/markdown.js";
import { heading } from "../parts/page.js";

export async function passageView(view, id) {
  const { file, heading: title, text, section, is_markdown: isMarkdown } = await call("GET", path`passages/${id}`);
  const isPart = section.length > text.length;
  const body = (isMarkdown ? rendered : plain)(isPart ? section : text, isPart ? text : "");
  let lede = `From ${file}`;
  if (body.querySelector(".cited")) lede += ". The cited passage is marked.";
  else if (!section) lede += ". The section is too long to show, so this is only the cited passage.";
  view.root.append(element("div.stack.reading.source", {}, heading(title || file, lede), body));
  body.querySelector(".cited")?.scrollIntoView({ block: "nearest" });
}

const PIECES = "p, li, tbody tr, pre, h1, h2, h3, h4, h5, h6";

/** Marks the paragraphs, items, rows and code that the passage holds, or whose start or end it was cut from. */
function rendered(section, passage) {
  const prose = markdown(section);
  const pieces = [...prose.querySelectorAll(PIECES)];
  const texts = pieces.map((piece) => piece.textContent);
  const cited = [...markdown(passage).querySelectorAll(PIECES)].map((piece) => piece.textContent);
  const start = texts.findIndex((_, at) => cited.every((text, later) => texts[at + later]?.includes(text)));
  if (start >= 0) pieces.slice(start, start + cited.length).forEach((piece) => piece.classList.add("cited"));
  return prose;
}

function plain(section, passage) {
  const start = passage ? section.indexOf(passage) : -1;
  if (start < 0) return element("p.passage", {}, section);
  const cited = element("mark.cited", {}, passage);
  return element("p.passage", {}, section.slice(0, start), cited, section.slice(start + passage.length));
}
