// Digests of the app's code as this process loaded it. `loaded_code.py` says how they are listed, and why.
"use strict";

const { createHash } = require("node:crypto");
const { fromRoot } = require("./scripts.cjs");

const MOST_FILES = 3000;
const MOST_FUNCTIONS = 1000;
const MOST_LINES = 500;
const EDITED_LAST = 10;
const OPENS_A_FUNCTION = /\bfunction\b|=>|^\s*(?!(?:if|for|while|switch|catch)\b)[\w#* ]+\(.*\)[^;]*\{$/;

/** @typedef {{ first: number, last: number, digest: string }} Block */

class LoadedCode {
  #root;
  /** @type {Map<string, { digest: string, editedAt: number, text: string, blocks?: Block[] }>} */
  #files = new Map(); // by path from the root, in the order of loading
  /** @type {Map<string, [string, number]>} */
  #lines = new Map();
  /** @type {import("./scripts.cjs").Script[]} */
  #unlisted = [];
  #listing = "";

  /**
   * @param {string} root
   * @param {import("./scripts.cjs").Scripts} scripts
   */
  constructor(root, scripts) {
    this.#root = root;
    scripts.watch((_, script) => script && this.#unlisted.length < MOST_FILES && this.#unlisted.push(script));
  }

  /**
   * @param {string} file from the root
   * @param {number} line that a span has named
   */
  noteLine(file, line) {
    const key = `${file}:${line}`;
    if (this.#lines.has(key) || this.#lines.size >= MOST_LINES) return;
    this.#lines.set(key, [file, line]);
    this.#listing = "";
  }

  listing() {
    for (const source of this.#unlisted.splice(0).flatMap((script) => script.takeSources())) this.#add(source);
    this.#listing ||= [...this.#entries()].map(([name, digest]) => digestOf(name, 5) + digest).join("");
    return this.#listing;
  }

  *#entries() {
    for (const [file, { digest }] of this.#files) yield [`${file}\n`, digest];
    for (const [file, line] of this.#lines.values()) {
      const around = this.#blocks(file).filter(({ first, last }) => first <= line && line <= last);
      // A callback on one line belongs to the function that holds it.
      const block = around.filter(({ first, last }) => first < last).at(-1) ?? around[0];
      if (block) yield [`${file}\n:${line}`, block.digest];
    }
    let room = MOST_FUNCTIONS;
    for (const [file] of [...this.#files].sort((a, b) => b[1].editedAt - a[1].editedAt).slice(0, EDITED_LAST)) {
      const blocks = this.#blocks(file);
      if (blocks.length > room) continue;
      room -= blocks.length;
      for (const digest of ["", ...blocks.map((block) => block.digest)]) yield [`${file}\n#${digest}`, "AAAA"];
    }
  }

  /** @param {string} file */
  #blocks(file) {
    const source = this.#files.get(file);
    return source ? (source.blocks ??= functionsIn(source.text)) : [];
  }

  /** @param {import("./scripts.cjs").Source} source */
  #add(source) {
    if (this.#files.size >= MOST_FILES) return;
    const file = fromRoot(this.#root, source.file);
    this.#files.set(file, { ...source, digest: digestOf(source.text.replaceAll("\r\n", "\n"), 4) });
    this.#listing = "";
  }
}

/**
 * Each function, outer ones first. By indentation, which serves TypeScript too and needs no parser.
 * @param {string} text
 * @returns {Block[]}
 */
function functionsIn(text) {
  const code = text
    .split("\n")
    .map((line, index) => ({ number: index + 1, text: line.trim(), depth: line.search(/\S/) }))
    .filter((line) => line.text && !/^(\/\/|\/?\*)/.test(line.text));
  return code.flatMap((opening, start) => {
    if (!OPENS_A_FUNCTION.test(opening.text.slice(0, 300))) return [];
    let end = start + 1;
    while (end < code.length && (code[end].depth > opening.depth || /^\).*\{$/.test(code[end].text))) end++;
    const lines = code.slice(start, end).map((line) => line.text);
    return [{ first: opening.number, last: code[end - 1].number, digest: digestOf(lines.join("\n"), 4) }];
  });
}

/**
 * @param {string} text
 * @param {number} length
 */
function digestOf(text, length) {
  return createHash("sha256").update(text).digest("base64").slice(0, length);
}

module.exports = { LoadedCode };
