// Markdown as elements. markdown-it only parses: no HTML is ever made, so none can slip in.

import { codeBlock, snippet } from "./actions.js";
import { element } from "./dom.js";

const parser = markdownit();

export function markdown(text) {
  const prose = element("div.prose");
  build(parser.parse(text, {}), prose);
  return prose;
}

function build(tokens, root) {
  const open = [root];
  for (const token of tokens) {
    if (token.hidden) continue;
    if (token.nesting < 0) open.pop();
    else if (token.nesting > 0) open.push(opened(token, open.at(-1)));
    else if (token.type === "inline") build(token.children, open.at(-1));
    else open.at(-1).append(leaf(token));
  }
}

function opened(token, parent) {
  if (token.tag === "a") return parent.appendChild(link(token.attrGet("href")));
  const made = element(token.tag);
  if (token.attrGet("start")) made.start = token.attrGet("start");
  if (token.attrGet("style")) made.dataset.align = token.attrGet("style").replace("text-align:", "");
  parent.append(token.tag === "table" ? element("div.table", { tabIndex: 0 }, made) : made);
  return made;
}

function leaf(token) {
  switch (token.type) {
    case "fence":
    case "code_block":
      return fenced(token);
    case "code_inline":
      return element("code", {}, token.content);
    case "image": // fetching it could carry data away
      return link(token.attrGet("src"), token.content || token.attrGet("src"));
    case "hardbreak":
    case "hr":
      return element(token.tag);
    case "softbreak":
      return "\n";
    default:
      return token.content;
  }
}

/** A finding's statement is one long line, with no indentation to lose. */
function fenced({ content, info }) {
  const code = content.replace(/\n$/, "");
  const [language] = info.trim().split(" ");
  const isStatement = ["sql", "text"].includes(language) && !code.includes("\n");
  return isStatement ? snippet(code) : codeBlock(code, language);
}

function link(href, ...children) {
  const onTheWeb = /^(https?:\/\/|mailto:)/i.test(href);
  return element(onTheWeb ? "a" : "span", onTheWeb ? { href, target: "_blank", rel: "noreferrer" } : {}, ...children);
}
