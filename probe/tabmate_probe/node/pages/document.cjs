// An HTML response on its way to the browser: held until its head has been read, and decompressed if it must be.
"use strict";

const zlib = require("node:zlib");
const { Tagging } = require("./tagging.cjs");

const MARK = "-tabmate"; // ends the ETag of a page that has the tag
const OF_THE_OLD_BYTES = ["accept-ranges", "content-digest", "content-md5", "digest", "repr-digest"];
const NOTHING = Buffer.alloc(0);

/**
 * @param {number} status
 * @param {HeaderMap} headers
 */
function mayBeDocument(status, headers) {
  return (
    ![204, 205, 206, 301, 302, 303, 304, 307, 308].includes(status) &&
    /^\s*text\/html\s*(;|$)/i.test(valueOf(headers, "content-type")) &&
    !/^attachment/i.test(valueOf(headers, "content-disposition"))
  );
}

/**
 * The browser must ask before it uses its copy again, and only by an ETag that the app alone does not know.
 * @param {HeaderMap} headers
 * @returns {HeaderMap} those to change
 */
function revalidated(headers) {
  const [etag, caching] = [valueOf(headers, "etag"), valueOf(headers, "cache-control").toLowerCase()];
  const kept = ["private", "no-store", "no-transform"].filter((word) => caching.includes(word));
  return {
    ...Object.fromEntries(["last-modified", "expires", ...OF_THE_OLD_BYTES].map((name) => [name, undefined])),
    "cache-control": ["no-cache", ...kept].join(", "),
    etag: etag ? etag.replace(/"?$/, `${MARK}$&`) : undefined,
  };
}

/**
 * @param {HeaderMap} headers
 * @param {string} name
 */
function valueOf(headers, name) {
  return [headers[name] ?? []].flat().join(", ");
}

class Document {
  #headers;
  #wire;
  #tagging;
  #coding;
  #length;
  #mayGzip;
  /** @type {Buffer[]} as the app gave them, until the headers are sent */
  #raw = [];
  /** @type {"held" | "edited" | "untouched"} */
  #state = "held";
  #hasEnded = false;
  #isSettled = false;
  /** @type {import("node:stream").Transform | undefined} */
  #decoder;
  /** @type {import("node:zlib").Gzip | undefined} */
  #gzip;
  /** @type {Buffer[]} of a compressed page that has a length, which is known again only at its end */
  #whole = [];

  /**
   * @param {HeaderMap} headers
   * @param {{ origin: string, mayGzip: boolean }} request
   * @param {Wire} wire
   */
  constructor(headers, { origin, mayGzip }, wire) {
    this.#headers = headers;
    this.#wire = wire;
    this.#mayGzip = mayGzip;
    this.#coding = valueOf(headers, "content-encoding").trim().toLowerCase().replace("identity", "");
    this.#length = valueOf(headers, "content-length");
    const [type, policy] = [valueOf(headers, "content-type"), valueOf(headers, "content-security-policy")];
    this.#tagging = new Tagging({ origin, type, policy, hasLength: Boolean(this.#length) });
  }

  /**
   * @param {Buffer} piece
   * @param {boolean} isLast
   * @returns {boolean} as a stream's `write` does
   */
  feed(piece, isLast) {
    this.#hasEnded = isLast;
    if (this.#state === "untouched") return this.#wire.send(piece, isLast);
    if (this.#state === "held") this.#raw.push(piece);
    if (!this.#coding) return this.#edit(piece, isLast);
    if (!this.#decoder && !piece.length) return isLast ? this.#leave() : true;
    this.#decoder ??= this.#newDecoder(piece);
    if (!this.#decoder) return this.#leave(`Node cannot undo their compression. Turn ${this.#coding} off`);
    this.#decoder[isLast ? "end" : "write"](piece);
    return true;
  }

  /** The browser has gone. */
  abandon() {
    this.#decoder?.destroy();
    this.#gzip?.destroy();
  }

  /** @param {Buffer} start */
  #newDecoder(start) {
    /** @type {Record<string, (() => import("node:stream").Transform) | undefined>} */
    const decoders = {
      gzip: zlib.createGunzip,
      "x-gzip": zlib.createGunzip,
      deflate: (start[0] & 0x0f) === 8 ? zlib.createInflate : zlib.createInflateRaw, // some leave zlib's header out
      br: zlib.createBrotliDecompress,
      zstd: /** @type {any} */ (zlib).createZstdDecompress, // from Node 22.15
    };
    return decoders[this.#coding]?.()
      .on("data", (plain) => this.#state !== "untouched" && this.#edit(plain, false))
      .on("end", () => this.#state !== "untouched" && this.#edit(NOTHING, true))
      .on("error", () => (this.#state === "held" ? this.#leave() : this.#state === "edited" && this.#wire.destroy()));
  }

  /**
   * @param {Buffer} plain
   * @param {boolean} isLast
   */
  #edit(plain, isLast) {
    let edited;
    try {
      edited = this.#tagging.feed(plain, isLast);
    } catch {
      return this.#state === "held" ? this.#leave() : this.#wire.destroy();
    }
    const { isTagged, obstacle } = this.#tagging;
    if (this.#state === "held" && isTagged === false) return this.#leave(obstacle);
    if (isTagged !== undefined) this.#settle(isTagged, obstacle);
    if (this.#coding && this.#length) {
      this.#whole.push(edited);
      if (!isLast) return true;
      edited = this.#mayGzip ? zlib.gzipSync(Buffer.concat(this.#whole), { level: 1 }) : Buffer.concat(this.#whole);
    }
    if (this.#state === "held") {
      if (!edited.length) return true;
      this.#begin(edited.length - Buffer.concat(this.#raw.splice(0)).length);
    }
    if (!this.#gzip) return this.#wire.send(edited, isLast);
    this.#gzip[isLast ? "end" : "write"](edited);
    return true;
  }

  /** @param {number} growth */
  #begin(growth) {
    this.#state = "edited";
    const isGzipped = this.#coding && this.#mayGzip;
    this.#wire.begin({
      ...revalidated(this.#headers),
      ...(this.#length && { "content-length": Number(this.#length) + growth }),
      "content-encoding": isGzipped ? "gzip" : undefined,
      "document-policy": [valueOf(this.#headers, "document-policy"), "js-profiling"].filter(Boolean).join(", "),
    });
    if (!isGzipped || this.#length) return;
    this.#gzip = zlib
      .createGzip({ level: 1, flush: zlib.constants.Z_SYNC_FLUSH })
      .on("data", (piece) => this.#wire.send(piece, false))
      .on("end", () => this.#wire.send(NOTHING, true));
  }

  #leave(obstacle = "") {
    this.#state = "untouched";
    this.abandon();
    this.#settle(false, obstacle);
    this.#wire.begin({});
    return this.#wire.send(Buffer.concat(this.#raw.splice(0)), this.#hasEnded);
  }

  /**
   * @param {boolean} isTagged
   * @param {string} obstacle
   */
  #settle(isTagged, obstacle) {
    if (!this.#isSettled) this.#wire.settle(isTagged, obstacle);
    this.#isSettled = true;
  }
}

module.exports = { Document, MARK, mayBeDocument, revalidated, valueOf };
