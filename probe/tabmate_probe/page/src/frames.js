// From a place in the running script to the line that its author wrote. Source maps are read here, in the browser, so
// that Tabmate never has to fetch an address that a report names.

import { mapOf, originalOf } from "./maps.js";
import { ownUrl } from "./sending.js";
import { INLINE, digest, isLibraryPath, isOwnHost, pathOf, textAt } from "./scripts.js";
import { address } from "./privacy.js";

const MOST_FRAMES = 20;
const MINIFIED_LINE = 500;
const BUNDLED = /__webpack_require__|__commonJS|__toESM|__defProp|\/\/# sourceMappingURL=/;
// V8 writes `at name (url:1:2)` or `at url:1:2`, and the others `name@url:1:2`.
const STACK_LINE = /^(?:\s+at (?:async )?(?:(.*?) \()?|(?:async\*)?([^@\s]*)@)([a-z-]+:\/\/.*?):(\d+):(\d+)\)?$/;
const ITERATION = /\.(map|forEach|flatMap) \(<anonymous>\)$/;

/** @typedef {{text: string, lines: string[], map?: SourceMap}} Source */
/** @type {Map<string, Promise<Source>>} */
const sources = new Map();
/** Every address that this document has had. */
const documents = new Set([location.href.split("#")[0]]);

/** @param {string} url */
export const isExtension = (url) => /^([a-z-]+-extension|webkit-masked-url):/.test(url);

/** @type {(url: string, name: string, at: {line?: number, column?: number, offset?: number}) => Place} */
export function placeOf(url, name, at) {
  const isInline = documents.add(location.href.split("#")[0]).has(url.split("#")[0]);
  const plain =
    name
      .replace(/ \[as .*|[/<]+$/g, "")
      .split(/[./ ]/)
      .at(-1) ?? "";
  return { url: isInline ? address(url) : url, name: /^[\w$#]{1,200}$/.test(plain) ? plain : "", isInline, ...at };
}

/** Innermost first, without this script's own. @param {unknown} stack */
export function placesIn(stack) {
  const lines = typeof stack === "string" ? stack.split("\n") : [];
  return lines.flatMap((text, index) => {
    const [, v8, other, url, line, column] = STACK_LINE.exec(text) ?? [];
    if (!url || url === ownUrl || text.includes("eval at ")) return [];
    const how = { is_awaiting: /^(\s+at async |async\*)/.test(text), is_iterated: ITERATION.test(lines[index + 1]) };
    return { ...placeOf(url, v8 ?? other ?? "", { line: +line, column: +column - 1 }), how };
  });
}

/** @type {(url: string) => Promise<Source>} */
async function readSource(url) {
  const text = await textAt(url);
  return { text, lines: text.split("\n"), map: await mapOf(url, text) };
}

/** @type {(lines: string[], line: number) => boolean} */
const isMinified = (lines, line) => lines[line - 1]?.length > (lines.length > 3 ? MINIFIED_LINE : MINIFIED_LINE / 5);

/** @type {(lines: string[] | undefined, line: number) => string | null} */
const textOf = (lines, line) => (lines?.[line - 1] ? digest(lines[line - 1].trim()) : null);

/** Bundlers name their sources in schemes of their own, as in `webpack://shop/./src/cart.js`. @param {string} source */
function fileOf(source) {
  const path = source.split("?")[0].replace(/^[a-z-]+:\/\/[^/]*\/(\[project\]\/|\([\w-]+\)\/|@fs(?=\/))?/, "");
  return decodeURI(path.replace(/^(\.\.?\/)+/, "")).slice(0, 1000);
}

/** A minifier renames functions, and the map has the old name where the function is defined. */
function originalName(
  /** @type {Required<Source>} */ { lines, map },
  /** @type {{name: string, line: number, column: number}} */ place,
) {
  const code = lines[place.line - 1] ?? "";
  if (!isMinified(lines, place.line) && place.name.length > 2) return place.name;
  const name = place.name.replace(/\$/g, "\\$");
  const defined = RegExp(
    `(?<=function\\*? ?)${name}\\(|(?<![\\w$.])${name}=(async ?)?(function|(\\([^()]*\\)|[\\w$]+)=>)`,
    "g",
  );
  const column = [...code.matchAll(defined)].findLast((match) => match.index <= place.column)?.index;
  const original = place.name && column !== undefined && originalOf(map, place.line, column)?.name;
  return (original || (place.name.length > 2 ? place.name : "")).slice(0, 200);
}

/** @type {(place: Place) => Promise<Frame | undefined>} */
export async function frameAt(place) {
  const { url, name, isInline, offset, how } = place;
  let { line = 0, column = 0 } = place;
  if (isExtension(url) || url === ownUrl || !URL.canParse(url)) return undefined;
  const script = isInline ? INLINE : /^https?:/.test(url) ? pathOf(url) : "";
  const file = script ? pathOf(url) : fileOf(url);
  const is_library = isLibraryPath(file) || (!!script && !isOwnHost(new URL(url)));
  const frame = { ...how, file, function: name, script, is_inline: isInline, is_library, is_built: !script };
  if (isInline || !script || /node_modules/.test(file)) return line > 0 ? { ...frame, line } : undefined;

  if (!sources.has(url)) sources.set(url, readSource(url));
  const { text, lines, map } = await /** @type {Promise<Source>} */ (sources.get(url));
  if (offset !== undefined && text) {
    const before = text.slice(0, offset).split("\n");
    [line, column] = [before.length, before.at(-1)?.length ?? 0];
  }
  if (line < 1) return undefined;
  const original = map && originalOf(map, line, column);
  if (!map || !original) {
    const is_built = column > MINIFIED_LINE || isMinified(lines, line) || BUNDLED.test(text);
    // Where a map names no source, the code is the bundler's own.
    return { ...frame, line, is_built, is_library: is_library || !!map, text: is_built ? null : textOf(lines, line) };
  }
  const source = fileOf(original.source);
  return {
    ...how,
    file: source,
    text: textOf(original.content?.split("\n", original.line), original.line),
    line: original.line,
    function: originalName({ text, lines, map }, { name, line, column }),
    script,
    is_mapped: true,
    is_library: isLibraryPath(source) || /^webpack\//.test(source) || original.isIgnored,
  };
}

/** @param {Place[]} places */
export async function framesOf(places) {
  const frames = (await Promise.all(places.map(frameAt))).filter((frame) => !!frame);
  // The app's own line matters most, however deep in a library the stack begins.
  const skipped = Math.max(frames.findIndex((frame) => !frame.is_library) - MOST_FRAMES / 2, 0);
  return frames.slice(skipped, skipped + MOST_FRAMES);
}
