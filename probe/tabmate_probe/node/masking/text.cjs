// Credentials and the shapes of values. This folder has the rules of `tabmate_probe/masking`, and shares their tests.
"use strict";

const MASK = "***";

const SECRET_WORDS =
  "pass(?:word|wd|phrase|code)|pwd|secret|token|credential|authorization|cookie|signature|csrf|xsrf|jwt" +
  "|(?:api|access|private|secret|license)[-_. ]?key|sess(?:ion)?[-_.]?id|card[-_. ]?(?:number|no)|credit[-_. ]?card";
const EMAIL = /(?<![\p{L}\w.+%-])[\p{L}\w.+%-]{1,64}(?:@|%40)(?!\dx\.)[\p{L}\w-]{1,63}(?:\.[\w-]{1,63}){0,5}\.[A-Za-z]{2,24}\b/gu;
// Each letter, then those that usually follow it.
const FOLLOWERS =
  "abcdefgiklmnprstuvwxyz baceijlmorstuy cacehiklorstuy dabcdeilmnoprstu eabcdefghilmnopqrstuvwxy " +
  "faefilorstuy gaeghilnorsu haeiortuy iabcdefgklmnopqrstvxz jaeo kaeilstw lacdefilnopstuvy mabeilmnopstuy " +
  "nacdefghiklmnoprstuvy oabcdfgijklmnoprstuvwxy pacdeghiloprstuy qlu rabcdefgiklmnoprstuvwy " +
  "sacdefghiklmnopqrstuwy tacdefhilmnoprstuvwy uabcdefgilmnoprst vaeio " +
  "waehinors xaceipt yaceilmnpst zaei";
const USUAL_PAIRS = new Set(FOLLOWERS.split(" ").flatMap(([first, ...others]) => others.map((next) => first + next)));
const SHORT_WORDS = /^(?:a|an|as|at|be|by|db|do|go|i|id|if|in|io|ip|is|it|js|me|my|no|of|ok|on|or|pk|to|ui|up|us)$/;
const WORDS = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])/g;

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
  if (/\d{6}|\d{3}-\d\d+-\d{3}/.test(text) || (text.match(/[A-Za-z0-9]{8,}/g) ?? []).some(isRandom)) return true;
  return (text.match(/[\w-]{12,}/g) ?? []).some(isMisspelt);
}

/**
 * Whether too many of its letters follow each other as they do not in words.
 * @param {string} token
 */
function isMisspelt(token) {
  if (!/[a-z]/.test(token) || !/[A-Z]/.test(token)) {
    return (token.match(/[a-z\d]{12,}/gi) ?? []).some((run) => oddPairs(run.toLowerCase()) * 3 >= run.length);
  }
  const words = (token.match(WORDS) ?? []).map((word) => word.toLowerCase());
  const scraps = words.filter((word) => word.length <= 2 && !SHORT_WORDS.test(word)).length;
  const oddities = words.reduce((sum, word) => sum + oddPairs(word), scraps + (token.match(/\d[a-z]/g) ?? []).length);
  return oddities >= 3 && oddities * 4 >= token.length;
}

/** @param {string} word */
function oddPairs(word) {
  return [...word.matchAll(/(?=([a-z]{2}))/g)].filter(([, pair]) => !USUAL_PAIRS.has(pair)).length;
}

/** @param {string} run */
function isRandom(run) {
  const numbers = run.match(/\d+/g) ?? [];
  const words = run.match(WORDS) ?? [];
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
