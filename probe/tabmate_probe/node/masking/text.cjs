// Credentials and the shapes of values. This folder has the rules of `tabmate_probe/masking`, and shares their tests.
"use strict";

const MASK = "***";

const SECRET_WORDS =
  "pass(?:word|wd|phrase|code)|pwd|secret|token|credential|authorization|cookie|signature|csrf|xsrf|jwt" +
  "|(?:api|access|private|secret|license)[-_. ]?key|sess(?:ion)?[-_.]?id|card[-_. ]?(?:number|no)|credit[-_. ]?card";
const EMAIL = /(?<![\p{L}\w.+%-])[\p{L}\w.+%-]{1,64}(?:@|%40)(?!\dx\.)[\p{L}\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,24}\b/gu;

/** @type {[RegExp, string][]} */
const SECRETS = [
  [/(?<=:\/\/)[^/\s]*@/g, ""],
  [/(?<=[^\s?])([?&#][\w.%[\]-]{1,64}=)[^\s&#"']*/g, `$1${MASK}`],
  [/(\bkey=)[^\s&#"']{8,}/gi, `$1${MASK}`],
  [/((?:cookie|authorization)["']?\s*[=:]\s*).+/gi, `$1${MASK}`],
  [/\b(bearer|basic) (?=[a-z]*[^a-z\s])[\w.~+/=-]{8,}/gi, `$1 ${MASK}`],
  [
    new RegExp(String.raw`((?:${SECRET_WORDS})\w{0,16}["']?\s*(?:=|:(?!:))\s*)(?:"[^"]*"?|'[^']*'?|[^\s&;,]+)`, "gi"),
    `$1${MASK}`,
  ],
  [/\beyJ(?:(?!-eyJ)[\w-]){8,}\.[\w.-]+/g, MASK],
  [/\b(?:(?:[sr]k|gh[opsu]|xox[abp]|glpat)[-_][\w-]{16,}|AKIA[A-Z\d]{16})/g, MASK],
];

/** @param {string} text */
function maskSecrets(text) {
  return SECRETS.reduce((masked, [pattern, replacement]) => masked.replace(pattern, replacement), text);
}

/**
 * Whether any of it looks generated, like `4f9a0c7e` or a card's number, and unlike `oauth2`.
 * @param {string} text
 */
function isOpaque(text) {
  return /\d{6}|\d{3}-\d\d+-\d{3}/.test(text) || (text.match(/[A-Za-z0-9]{8,}/g) ?? []).some(isRandom);
}

/** @param {string} run */
function isRandom(run) {
  const numbers = run.match(/\d+/g) ?? [];
  const words = run.match(/[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g) ?? [];
  const withoutVowel = words.filter((word) => !/[aeiouy]/i.test(word)).length;
  if (run.length >= 16 && run.length < 2.7 * words.length) return true;
  if (numbers.length) return numbers.length + withoutVowel >= 3 || numbers.join("").length >= 4 || run.length >= 24;
  if (run.length < 16) return run.length >= 12 && withoutVowel >= 3;
  const vowels = run.match(/[aeiouy]/gi)?.length ?? 0;
  return withoutVowel >= 3 || /[b-df-hj-np-tv-xz]{7}|[A-Z]{20}|[a-z]{22}/.test(run) || vowels * 5 < run.length;
}

/** @param {string} text */
function oneLine(text) {
  return text.trim().replace(/\s+/g, " ");
}

module.exports = { EMAIL, MASK, SECRET_WORDS, isOpaque, maskSecrets, oneLine };
