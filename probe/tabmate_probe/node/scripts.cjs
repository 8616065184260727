// The scripts that V8 has compiled, and for a place in one of them, the place in the app's source.
//
// Each loader and test runner has its own way to compile a file, and V8 sees them all. Node's own support for source
// maps stays off, since it would change the app's stack traces.
"use strict";

const fs = require("node:fs");
const { findSourceMap } = require("node:module");
const path = require("node:path");
const { fileURLToPath, pathToFileURL } = require("node:url");

const EVALUATED = "webpack-internal:"; // a module of `next dev --webpack`
const BUNDLERS_PREFIX = /^(?:webpack:\/\/(?:@[^/]*\/)?[^/]*\/|turbopack:\/\/\/\[project\]\/)/;
const BUILD_FOLDER = /^(?:dist|build|out|\.next|\.output)\//;
const LIBRARY = /[\\/]node_modules[\\/]|prisma.*[\\/]runtime[\\/](?:client|library)\.m?js$/;

// Taken now, since a test or a loader may replace them.
const { existsSync, readFileSync, statSync } = fs;
const { prepareStackTrace: nodesFormatter } = Error;

/** @typedef {{ file: string, text: string, editedAt: number }} Source */

class Scripts {
  #project;
  /** @type {Map<string, Script>} */
  #own = new Map();
  /** @type {((file: string, script?: Script) => void)[]} */
  #watchers = [];

  /**
   * @param {string} root
   * @param {NodeJS.Require} load
   * @param {import("node:inspector").Session} session
   */
  constructor(root, load, session) {
    this.#project = { root, maps: load("@jridgewell/trace-mapping"), outDir: outDirOf(root) };
    session.on("Debugger.scriptParsed", ({ params }) => {
      try {
        this.#add(params.url, params.sourceMapURL);
      } catch {
        // Its frames are passed over.
      }
    });
    session.post("Debugger.enable", { maxScriptsCacheSize: 0 });
    session.post("Debugger.setSkipAllPauses", { skip: true });
  }

  /** @param {(file: string, script?: Script) => void} watcher told of each file before it runs; a library's has no script */
  watch(watcher) {
    this.#watchers.push(watcher);
  }

  /** @param {string | null | undefined} name a frame's. Only a script of the app's is found */
  find(name) {
    return name ? this.#own.get(name) : undefined;
  }

  /**
   * @param {string} name a frame's, which is no script's: the app has had its stack trace mapped to the source
   * @returns {string} from the root, and empty unless it is the app's
   */
  sourceFile(name) {
    const file = LIBRARY.test(name) ? "" : fileOf(name);
    return file && fromRoot(this.#project.root, file);
  }

  /**
   * @param {string} name
   * @param {string} [mapUrl]
   */
  #add(name, mapUrl) {
    const file = fileOf(name);
    const isOwn = (file ? !file.startsWith(__dirname) : name.startsWith(EVALUATED)) && !LIBRARY.test(name);
    const script = isOwn ? new Script(this.#project, file, mapUrl) : undefined;
    if (script) this.#own.set(name, script);
    // A frame of CommonJS names its file by a path. A query tells apart the versions of a module that was reloaded.
    if (script && name.startsWith("file:")) this.#own.set(file + new URL(name).search, script);
    if (file || script) for (const watcher of this.#watchers) watcher(file, script);
  }
}

class Script {
  #project;
  #file;
  #loaded;
  /** @type {{ text: string, url: string } | undefined} */
  #unparsed;
  /** @type {any} */
  #parsed;
  #isBuilt;
  /** @type {Map<string, Site | undefined>} */
  #sites = new Map();

  /**
   * The file and its map are read now, since the next build will replace them.
   * @param {{ root: string, maps: any, outDir?: string }} project
   * @param {string} file empty for a module that a bundler evaluates
   * @param {string} [mapUrl]
   */
  constructor(project, file, mapUrl) {
    this.#project = project;
    this.#file = file;
    this.#loaded = readSource(file);
    this.#unparsed = mapUrl ? readMap(mapUrl, file || path.join(project.root, "index.js")) : undefined;
    const isOutput = BUILD_FOLDER.test(this.#relative(file)) || (project.outDir && file.startsWith(project.outDir));
    const isBesideItsSource = /\.[cm]?js$/.test(file) && existsSync(file.replace(/js$/, "ts"));
    this.#isBuilt = Boolean(mapUrl || isOutput || isBesideItsSource);
  }

  get #map() {
    if (this.#unparsed) {
      const { text, url } = this.#unparsed;
      this.#unparsed = undefined;
      try {
        this.#parsed = this.#project.maps.AnyMap(text, url);
      } catch {
        // As if it were missing.
      }
    }
    return this.#parsed;
  }

  /**
   * @param {number} line from 1, as is the column
   * @param {number} column
   * @param {string | null} [name] the function's
   * @returns {Site | undefined} nothing for a library's code in a bundle, or for what a compiler has added
   */
  site(line, column, name) {
    const key = `${line}:${column}:${name}`;
    if (!this.#sites.has(key)) this.#sites.set(key, this.#site(line, column, name ?? ""));
    return this.#sites.get(key);
  }

  /**
   * @param {number} line
   * @param {number} column
   * @param {string} name
   */
  #site(line, column, name) {
    const map = this.#map;
    if (!map) {
      // A file that a loader has compiled in memory is not the text that runs.
      if (!this.#file || (this.#isBuilt && !/\.[cm]?js$/.test(this.#file))) return undefined;
      return { file: this.#relative(this.#file), line, column, function: name, isBuilt: this.#isBuilt };
    }
    const { originalPositionFor, sourceContentFor } = this.#project.maps;
    const found = originalPositionFor(map, { line, column: column - 1 });
    const file = found.source && this.#sourceFile(found.source);
    if (!file) return undefined;
    // A minifier's names, and a bundler's, would only mislead.
    const isRenamed = name.length < 3 || sourceContentFor(map, found.source)?.includes(name.split(".").pop()) === false;
    return { file: this.#relative(file), line: found.line, column: found.column + 1, function: isRenamed ? "" : name };
  }

  /**
   * @param {number} line
   * @returns {Site | undefined} only if all of it comes from one line of the source
   */
  siteOfLine(line) {
    if (!this.#map) return this.site(line, 1);
    /** @type {number[][]} */
    const segments = this.#project.maps.decodedMappings(this.#map)[line - 1] ?? [];
    const [first] = segments;
    const isOneLine = first && segments.every(([, source, from]) => source === first[1] && from === first[2]);
    return isOneLine ? this.site(line, first[0] + 1) : undefined;
  }

  /**
   * A place in the text of a stack trace, if it is already the source's. It can be where a loader compiles a file
   * under its own name, and has stack traces rewritten.
   * @param {number} line
   * @param {number} column
   * @param {string} name
   * @returns {Site | undefined}
   */
  siteInSource(line, column, name) {
    /** @type {string[]} */
    const sources = this.#map?.resolvedSources ?? [];
    const index = sources.findIndex((source) => this.#sourceFile(source) === this.#file);
    if (index < 0 || (Error.prepareStackTrace === nodesFormatter && !findSourceMap(this.#file))) return undefined;
    /** @type {number[][][]} */
    const lines = this.#project.maps.decodedMappings(this.#map);
    const isMapped = lines.some((all) =>
      all.some((to) => to[1] === index && to[2] === line - 1 && to[3] === column - 1),
    );
    return isMapped ? { file: this.#relative(this.#file), line, column, function: name } : undefined;
  }

  /** @returns {Source[]} the app's files that it was made from, as they were then. Each is given once */
  takeSources() {
    const [loaded, map] = [this.#loaded, this.#map];
    this.#loaded = undefined;
    if (!map) return loaded ? [loaded] : [];
    return map.resolvedSources.flatMap((/** @type {string} */ source, /** @type {number} */ index) => {
      const file = this.#sourceFile(source);
      if (file === this.#file) return loaded ?? [];
      const [now, text] = [readSource(file), map.sourcesContent?.[index]];
      if (now && typeof text === "string") return { ...now, text };
      // One that was edited after the build is not what runs.
      return now && loaded && now.editedAt <= loaded.editedAt ? now : [];
    });
  }

  /** @param {string} source as the map names it */
  #sourceFile(source) {
    const isBundled = BUNDLERS_PREFIX.test(source);
    const inProject = () => path.resolve(this.#project.root, source.replace(BUNDLERS_PREFIX, "").replace(/\?.*/, ""));
    const file = isBundled ? inProject() : fileOf(source);
    // A bundler also names its own helpers, and modules that it made up.
    return LIBRARY.test(file) || ((isBundled || file.includes("?")) && !existsSync(file)) ? "" : file;
  }

  /** @param {string} file */
  #relative(file) {
    return fromRoot(this.#project.root, file);
  }
}

/**
 * @param {string} root
 * @param {string} file
 */
function fromRoot(root, file) {
  return path.relative(root, file).split(path.sep).join("/");
}

/**
 * @param {string} name a path or an address
 * @returns {string} empty if it is no file's
 */
function fileOf(name) {
  if (name.startsWith("file:")) return fileURLToPath(name);
  return path.isAbsolute(name) ? name : "";
}

/**
 * @param {string} file
 * @returns {Source | undefined} nothing if it was made in memory
 */
function readSource(file) {
  try {
    return { file, text: readFileSync(file, "utf8"), editedAt: statSync(file).mtimeMs };
  } catch {
    return undefined;
  }
}

/**
 * @param {string} address
 * @param {string} file that names it
 */
function readMap(address, file) {
  try {
    const inline = /^data:[^,]*;base64,/.exec(address);
    if (inline)
      return { text: Buffer.from(address.slice(inline[0].length), "base64").toString(), url: `${pathToFileURL(file)}` };
    const url = new URL(address, pathToFileURL(file));
    return { text: readFileSync(url, "utf8"), url: url.href };
  } catch {
    return undefined;
  }
}

/** @param {string} root */
function outDirOf(root) {
  const folder = /^(?!\s*\/[/*]).*"outDir"\s*:\s*"([^"]+)"/m.exec(
    readSource(path.join(root, "tsconfig.json"))?.text ?? "",
  );
  return folder && path.resolve(root, folder[1]) !== root ? path.resolve(root, folder[1]) + path.sep : undefined;
}

module.exports = { Script, Scripts, fromRoot };
