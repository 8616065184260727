// Source maps. A library decodes them, and the look-up is here, as a library's would be a sixth of this script.

import { decode } from "@jridgewell/sourcemap-codec";
import { textAt } from "./scripts.js";

/** @param {string} text */
const fromBase64 = (text) => new TextDecoder().decode(Uint8Array.from(atob(text), (one) => one.charCodeAt(0)));

/** The map that this script names, if it can be read. @type {(url: string, text: string) => Promise<SourceMap | undefined>} */
export async function mapOf(url, text) {
  const named = /^\S+ sourceMappingURL=(\S+)/.exec(text.slice(text.lastIndexOf("//# sourceMappingURL=")))?.[1];
  if (!named) return undefined;
  try {
    const isInline = named.startsWith("data:"); // not fetched, since the page's policy may not allow that
    const base = isInline ? url : new URL(named, url).href;
    const json = JSON.parse(isInline ? fromBase64(named.split(",")[1]) : await textAt(base, "no-cache"));
    const sections = json.sections ?? [{ offset: { line: 0, column: 0 }, map: json }];
    // Decoded at once, where the time cannot be taken for the page's.
    return sections.map((/** @type {any} */ { offset, map }) => ({
      ...map,
      offset,
      base,
      lines: decode(map.mappings),
    }));
  } catch {
    return undefined;
  }
}

/** A line counts from 1, and a column from 0. @type {(map: SourceMap, line: number, column: number) => Original | undefined} */
export function originalOf(map, line, column) {
  const section = map.findLast(({ offset }) => (line - 1 - offset.line || column - offset.column) >= 0);
  if (!section) return undefined;
  const { offset, base, lines, sources, sourceRoot, names, ignoreList, x_google_ignoreList } = section;
  const row = line - 1 - offset.line;
  const segment = lines[row]?.findLast(([from]) => from + (row ? 0 : offset.column) <= column) ?? lines[row]?.[0];
  const [, source, originalLine, , name = -1] = segment ?? [];
  if (source === undefined || originalLine === undefined || !sources[source]) return undefined;
  return {
    source: new URL((sourceRoot ? sourceRoot.replace(/\/?$/, "/") : "") + sources[source], base).href,
    line: originalLine + 1,
    content: section.sourcesContent?.[source],
    name: names?.[name],
    isIgnored: !!(ignoreList ?? x_google_ignoreList)?.includes(source),
  };
}
