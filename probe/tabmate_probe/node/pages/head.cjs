// Reading the head of an HTML document as it arrives, for its policies and the tag's place. As `auto/pages/head.py`.
"use strict";

const ATTRIBUTES = String.raw`(?:[^>=]|=\s*"[^"]*"|=\s*'[^']*'|=(?!\s*["']))*`;
const TOKEN = new RegExp(
  String.raw`[ \t\r\n\f]+|<!--(?:-?>|.*?--!?>)|<(!doctype)[^>]*>|<(?!!--)[!?][^>]*>` +
    String.raw`|<(/?[a-z][^\s/>]*)(?=[\s/>])(${ATTRIBUTES})>`,
  "isy",
);
const UNFINISHED = /<(?:[!?/a-z]|$)|$/iy;
const ATTRIBUTE = /([^\s/=]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*))/g;
const OPENINGS = ["!doctype", "html", "head", "body"];
// The tag comes after these: a charset must be named within the first 1,024 bytes.
const LEADING = ["!doctype", "html", "head", "meta", "title"];
const WITH_TEXT = ["title", "script", "style", "noscript", "noframes", "template"];
const OF_THE_HEAD = [...LEADING, ...WITH_TEXT, "link", "base", "basefont", "bgsound", "/head"];

class Head {
  text = "";
  isDocument = false; // a fragment has no doctype, and no `html`, `head` or `body` at its start
  hasEnded = false;
  /** @type {string[]} */
  policies = [];
  place = 0;
  #isPlaced = false;
  #read = 0;
  /** @type {number | undefined} a script would run before ours, and a `base` would change its address */
  #latest;

  /**
   * @param {string} text
   * @param {boolean} isLast
   */
  add(text, isLast) {
    this.text += text;
    while (!this.hasEnded && this.#readToken());
    // A page that is streamed often sends its head, and then waits.
    this.hasEnded ||= isLast || this.text.slice(0, this.#read).trimEnd().slice(-7).toLowerCase() === "</head>";
  }

  /** Move the place as late as it can be for now, so that what is before it can be sent. */
  postpone() {
    this.place = this.#latest ?? this.#read;
  }

  #readToken() {
    const token = this.#match(TOKEN, this.#read);
    if (!token) {
      this.hasEnded = !this.#match(UNFINISHED, this.#read);
      return false;
    }
    const name = (token[1] ?? token[2] ?? "").toLowerCase();
    let end = this.#read + token[0].length;
    this.isDocument ||= OPENINGS.includes(name);
    if (name && !(this.isDocument && OF_THE_HEAD.includes(name))) {
      this.hasEnded = true;
      return false;
    }
    if (WITH_TEXT.includes(name)) {
      const closing = this.#match(new RegExp(String.raw`</${name}(?:[\s/][^>]*)?>`, "gi"), end);
      if (!closing) return false;
      end = closing.index + closing[0].length;
    }
    if (name === "meta") this.#readMeta(token[3]);
    if (name === "script" || name === "base") this.#latest ??= this.#read;
    this.#isPlaced ||= Boolean(name) && !LEADING.includes(name);
    if (name && !this.#isPlaced) this.place = end;
    this.#read = end;
    return true;
  }

  /**
   * @param {RegExp} pattern
   * @param {number} from
   */
  #match(pattern, from) {
    pattern.lastIndex = from;
    return pattern.exec(this.text);
  }

  /** @param {string} text */
  #readMeta(text) {
    const found = [...text.matchAll(ATTRIBUTE)].reverse();
    const attributes = new Map(found.map(([, name, ...values]) => [name.toLowerCase(), values.join("")]));
    if (attributes.get("http-equiv")?.toLowerCase() !== "content-security-policy") return;
    // React and most templates escape the quotes of `'self'`.
    const content = (attributes.get("content") ?? "").replaceAll("&apos;", "'");
    this.policies.push(content.replace(/&#(x[0-9a-f]+|\d+);/gi, (_, code) => String.fromCharCode(Number(`0${code}`))));
  }
}

module.exports = { Head };
