// Patches libraries' files as they are loaded: by `require`, by `import`, or by Jest, which has a loader of its own.
//
// Files are known by their paths, since a bundler may load a package under another name.
"use strict";

const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const vm = require("node:vm");

const REPORT = "tabmate.imported";
// Jest gives the app globals of its own, which other instrumentations cannot do without: NestJS's would throw.
const WORKS_UNDER_JEST = /-(?:express|ioredis|knex|mongodb|mongoose|mysql2?|pg|redis|tedious)$/;

/**
 * @param {Patch[]} patches
 * @param {import("./scripts.cjs").Scripts} scripts
 * @param {any[]} instrumentations the stock ones, which hook `require` and `import` themselves, and miss Jest
 */
function patchLibraries(patches, scripts, instrumentations) {
  let isJest = false;
  scripts.watch((file) => {
    const module = require.cache[file];
    const patch = module && patchFor(patches, file);
    if (patch && !module.loaded) whenLoaded(module, () => apply(patch, module));
    if (!isJest && /[\\/]jest-runtime[\\/]/.test(file)) {
      isJest = true;
      followJest((name) => [
        ...stockPatches(instrumentations, name),
        ...patches.filter((one) => patchFor([one], name)),
      ]);
    }
  });

  /** @type {(url: string, exports: unknown) => unknown} */
  const value = (url, exports) => attempt(() => patchFor(patches, url)?.patch(exports));
  Object.defineProperty(globalThis, Symbol.for(REPORT), { value });
  const wanted = patches.map(({ file, replaces }) => ({ file, replaces }));
  if (parseInt(process.versions.node) >= 25) {
    /** @type {(url: string, context: unknown, next: Function) => unknown} */
    const load = (url, context, next) => withReport(wanted, url, next(url, context));
    /** @type {any} */ (Module).registerHooks({ load });
  } else {
    Module.register(pathToFileURL(path.join(__dirname, "import-hook.mjs")), { data: wanted });
  }
}

/**
 * An ES module that is wanted gets a last line, which hands over its exports.
 * @param {Omit<Patch, "patch">[]} wanted
 * @param {string} url
 * @param {import("node:module").LoadFnOutput} loaded
 */
function withReport(wanted, url, loaded) {
  const patch = loaded.format === "module" && patchFor(wanted, url);
  if (!patch || !loaded.source) return loaded;
  const source = typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source);
  const local = patch.replaces && new RegExp(`([\\w$]+) as ${patch.replaces}\\b`).exec(source)?.[1];
  const address = JSON.stringify(url);
  const report = `globalThis[Symbol.for("${REPORT}")]?.(${address}, $tabmate)`;
  const line = `import * as $tabmate from ${address}; ${local ? `${local} = ${report} ?? ${local}` : report};`;
  return { ...loaded, source: `${source}\n;${line}` };
}

/**
 * @template {{ file: RegExp }} T
 * @param {T[]} patches
 * @param {string} name a path or an address
 */
function patchFor(patches, name) {
  const file = name.replaceAll(path.sep, "/");
  return patches.find((patch) => patch.file.test(file));
}

/**
 * @param {Pick<Patch, "patch" | "replaces">} patch
 * @param {{ exports: any }} module
 */
function apply({ patch, replaces }, module) {
  const value = attempt(() => patch(module.exports));
  if (!replaces || !value) return;
  // A bundler's exports cannot be assigned to.
  const all = { ...Object.getOwnPropertyDescriptors(module.exports), [replaces]: { value, enumerable: true } };
  module.exports = Object.defineProperties({}, all);
}

/**
 * Unlike a wrapper around `require`, this adds no frame to the app's stack.
 * @param {NodeJS.Module} module
 * @param {() => void} react
 */
function whenLoaded(module, react) {
  Object.defineProperty(module, "loaded", {
    get: () => false,
    set(value) {
      Object.defineProperty(module, "loaded", { value, writable: true });
      react();
    },
  });
}

/**
 * Jest compiles each file into a function of its `module`: with `compileFunction` from version 30, and before that
 * with a `Script` that gives an object of one function.
 * @param {(file: string) => Pick<Patch, "patch" | "replaces">[]} patchesOf
 */
function followJest(patchesOf) {
  /** @type {(run: Function, file?: string) => any} */
  const patched = (run, file = "") => {
    const patches = patchesOf(file);
    if (!patches.length) return run;
    /** @type {(this: unknown, ...args: any[]) => void} */
    return function (...args) {
      run.apply(this, args);
      for (const patch of patches) apply(patch, args[0]);
    };
  };
  const { compileFunction } = vm;
  vm.compileFunction = (code, names, options) => {
    const run = compileFunction(code, names, options);
    return names?.[0] === "module" ? patched(run, options?.filename) : run;
  };
  vm.Script = class Script extends vm.Script {
    #file;

    /**
     * @param {string} code
     * @param {any} options
     */
    constructor(code, options) {
      super(code, options);
      this.#file = code.startsWith?.('({"Object.<anonymous>":') ? options?.filename : undefined;
    }

    /** @type {import("node:vm").Script["runInContext"]} */
    runInContext(...args) {
      const result = super.runInContext(...args);
      if (this.#file) for (const name of Object.keys(result)) result[name] = patched(result[name], this.#file);
      return result;
    }
  };
}

/**
 * What the hook on `require` would have done to this file.
 * @param {any[]} instrumentations
 * @param {string} file
 */
function stockPatches(instrumentations, file) {
  const [, folder, name, inner] = /^(.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+))[\\/](.*)/.exec(file) ?? [];
  if (!name) return [];
  return instrumentations
    .filter((one) => WORKS_UNDER_JEST.test(one.instrumentationName))
    .flatMap((instrumentation) =>
      /** @type {any[]} */ (instrumentation._modules ?? [])
        .filter((definition) => path.normalize(definition.name) === name)
        .map((definition) => {
          const isMain = attempt(() => Module.createRequire(file).resolve(definition.name)) === file;
          const asRequired = isMain ? definition.name : path.join(name, inner);
          /** @param {unknown} exports */
          const patch = (exports) => instrumentation._onRequire(definition, exports, asRequired, folder);
          return { patch };
        }),
    );
}

/**
 * @template T
 * @param {() => T} action
 */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined; // a version that is built otherwise goes without
  }
}

module.exports = { attempt, patchLibraries, withReport };
