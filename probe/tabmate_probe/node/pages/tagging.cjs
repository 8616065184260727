// Adding the tag to the bytes of an HTML document, piece by piece. As `auto/pages/document.py`.
"use strict";

const { Head } = require("./head.cjs");
const { SCRIPT, toAllow } = require("./policy.cjs");

const TAG = `<script src="${SCRIPT}" data-profile></script>`;
const LONGEST_HEAD = 4 * 2 ** 20;
const BYTE_ORDER_MARKS = { efbbbf: "latin1", fffe: "le", feff: "be" };
const NOTHING = Buffer.alloc(0);

class Tagging {
  /** @type {boolean | undefined} until it is known */
  isTagged;
  obstacle = ""; // why a whole document got no tag, and what the user can do
  #head = new Head();
  #plain = NOTHING;
  #sent = 0;
  #page;

  /** @param {{ origin: string, type: string, policy: string, hasLength: boolean }} page */
  constructor(page) {
    this.#page = page;
  }

  /**
   * What can be sent now. The tag waits for the end of the head, where a `meta` may still forbid it.
   * @param {Buffer} piece
   * @param {boolean} isLast
   * @returns {Buffer}
   */
  feed(piece, isLast) {
    if (this.isTagged !== undefined) return piece;
    const plain = (this.#plain = Buffer.concat([this.#plain, piece]));
    if (plain.length < 3 && !isLast) return NOTHING;
    const head = this.#head;
    const { start, codec, width } = this.#textCoding();
    const unread = Buffer.from(plain.subarray(start + head.text.length * width, plain.length - (plain.length % width)));
    head.add((codec === "be" ? unread.swap16() : unread).toString(width === 1 ? "latin1" : "utf16le"), isLast);
    const change = head.isDocument && toAllow([this.#page.policy, ...head.policies].join(), this.#page.origin);
    if (change) this.obstacle = `their Content-Security-Policy forbids it. While you trace, allow ${change}`;
    if (change || head.hasEnded || plain.length > LONGEST_HEAD) {
      this.isTagged = head.isDocument && head.hasEnded && !change;
      if (!this.isTagged) return this.#release(plain.length);
      const tag = Buffer.from(TAG, width === 1 ? "latin1" : "utf16le");
      const before = this.#release(start + head.place * width);
      return Buffer.concat([before, codec === "be" ? tag.swap16() : tag, this.#release(plain.length)]);
    }
    if (this.#page.hasLength || !head.isDocument) return NOTHING;
    head.postpone();
    return this.#release(start + head.place * width);
  }

  /** Where the text starts, its codec, and the bytes in its unit. Markup is ASCII in every charset but UTF-16. */
  #textCoding() {
    const first = this.#plain.toString("hex", 0, 3);
    const [mark = "", marked] = Object.entries(BYTE_ORDER_MARKS).find(([one]) => first.startsWith(one)) ?? [];
    const named = /charset=["']?utf-16(be)?/.exec(this.#page.type.toLowerCase());
    const codec = marked ?? (named ? (named[1] ?? "le") : "latin1");
    return { start: mark.length / 2, codec, width: codec === "latin1" ? 1 : 2 };
  }

  /** @param {number} end */
  #release(end) {
    return this.#plain.subarray(this.#sent, (this.#sent = end));
  }
}

module.exports = { Tagging };
