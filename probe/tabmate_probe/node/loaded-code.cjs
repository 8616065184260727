// Digests of the app's code as this process loaded it. `loaded_code.py` says how they are listed, and why.
"use strict";

const { createHash } = require("node:crypto");
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { MessageChannel, receiveMessageOnPort } = require("node:worker_threads");
const { ownFile } = require("./call-sites.cjs");

const MOST_FILES = 3000;
const MOST_FUNCTIONS = 1000;
const MOST_LINES = 500;
const EDITED_LAST = 10;
const OPENS_A_FUNCTION = /\bfunction\b|=>|^\s*(?!(?:if|for|while|switch|catch)\b)[\w#* ]+\(.*\)[^;]*\{$/;

/** @typedef {{ file: string, text: string, editedAt: number }} Source */
/** @typedef {{ first: number, last: number, digest: string }} Block */

class LoadedCode {
  #root;
  /** @type {Map<string, { digest: string, editedAt: number, text: string, blocks?: Block[] }>} */
  #files = new Map(); // by path from the root, in the order of loading
  /** @type {Map<string, [string, number]>} */
  #lines = new Map();
  /** @type {import("node:worker_threads").MessagePort | undefined} */
  #imports;
  #listing = "";

  /** @param {string} root */
  constructor(root) {
    this.#root = root;
  }

  follow() {
    const note = (/** @type {string} */ name) => this.#add(readSource(name));
    const modules = /** @type {any} */ (Module);
    if (parseInt(process.versions.node) >= 25) {
      /** @type {(url: string, context: unknown, next: Function) => unknown} */
      const load = (url, context, next) => (note(url), next(url, context));
      modules.registerHooks({ load });
      return;
    }
    const { _compile: compile } = modules.prototype;
    modules.prototype._compile = function (/** @type {any[]} */ ...args) {
      note(args[1]);
      return compile.apply(this, args);
    };
    // There `import` is served by a thread of its own.
    const { port1, port2 } = new MessageChannel();
    this.#imports = port1;
    Module.register(pathToFileURL(path.join(__dirname, "import-hook.mjs")), { data: port2, transferList: [port2] });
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
    for (let got; (got = this.#imports && receiveMessageOnPort(this.#imports)); ) this.#add(got.message);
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

  /** @param {Source | undefined} source */
  #add(source) {
    if (!source || this.#files.size >= MOST_FILES) return;
    const file = path.relative(this.#root, source.file).split(path.sep).join("/");
    this.#files.set(file, { ...source, digest: digestOf(source.text.replaceAll("\r\n", "\n"), 4) });
    this.#listing = "";
  }
}

// Taken now, since a test may replace them.
const { readFileSync, statSync } = fs;

/**
 * @param {string} name a path or an address
 * @returns {Source | undefined} nothing for a library's file
 */
function readSource(name) {
  try {
    const file = ownFile(name);
    return file ? { file, text: readFileSync(file, "utf8"), editedAt: statSync(file).mtimeMs } : undefined;
  } catch {
    return undefined; // it was made in memory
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

module.exports = { LoadedCode, readSource };
