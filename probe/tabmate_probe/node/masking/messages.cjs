// An exception's message without its values. What it quotes is a value, unless it has a name's place and shape.
"use strict";

const { maskPath } = require("./addresses.cjs");
const { maskStatement, startOfSql } = require("./statements.cjs");
const { EMAIL, MASK, isOpaque, maskSecrets, oneLine } = require("./text.cjs");

const LONGEST = 1200;
const DEEPEST = 3;
const SHORTEST_REPEATED = 6;

// What introduces a value that no quotes delimit, and how far the value runs.
const VALUE_PLACES = [
  /(\binput_value=).*?(?=, input_type=\w+\]|$)/g,
  /(\b(?:param(?:eter)?s|args|bindings|dup key|args beginning with|JSON data, line \d+): ).*/g,
  /(\bLINE \d+: )(?!(?:SELECT|INSERT|UPDATE|DELETE|select|insert|update|delete)\b).*?(?= \[SQL: |$)/g,
  /((?:\)=|\b(?:values?(?: is|:)|[Vv]alues?|contains|entry|got|[Rr]eceived(?: type \w+)?) ))[([{](?:.*…$|(?:(?! \[SQL: ).)*[)\]}]|.*)/g,
  /(^|', |: )(?:\.\.\.)?".*(?= is not valid JSON)/g,
  /(\bconvert ).*(?= to a BigInt)/g,
  /(\boperator to search for \S+ in |\bNo enum constant [\w.$]+\.).*/g,
  /(\bcolumn \d+: ).{0,200}?(?= \^)/g,
  /('input': ).*?(?=, '(?:ctx|url)': |\},? \{'type'|\}\]?$|$)/g,
  /((?<!status)(?<!code)['"]: ?)-?\d+(?:\.\d+)?(?=[,}])/g,
  /(<[A-Z]\w*: )[^<>]*(?=>)/g,
  /(\b(?:[Pp]assword|[Tt]oken|[Ss]ecret|API key|PIN|OTP) (?:is )?)(?=[^\s'"]*(?:\d|[a-z][A-Z]))[^\s'"]{4,}/g,
  /(\b(?:AUTH|HELLO)[`'"]?,? |HELLO option |Command # \d+ \(\w+ )(?!failed|called|command|option).+/g,
];
// The few words that end a complaint about input, as in `Unknown encoding: abc`. More would be an explanation.
const REJECTED =
  /(\b(?:(?:invalid|unknown|illegal|malformed|unrecogni[sz]ed|incorrect|bad) [\w -]{1,40}|remains|user(?:name)?|phone|value|input): )(?!b?['"]|\d{1,5}$|https?:|.{0,40}(?:time\w* ?out|exceeded|refused))\S+(?: \S+){0,2}$/i;
const ASSIGNED =
  /(\b(?!(?:\w*type|host|port|\w*errno|status|\w*timeout)=)\w+'?=)(?!b?['"]|\d{1,5}\b(?![ -]\d)|None\b|\*)(?:[([{](?:.*…$|(?:(?! \[SQL: ).)*[)\]}]|.*)|[^\s,;&)\]'"]+)/g;

const NAME = /^(?:[A-Za-z_$][\w$.:<>[\]/-]{0,127}(?:\(\))?)$/;
const BEFORE_A_NAME =
  /(?:\b(?:attribute|column(?: name)?|table|relation|constraint|index|schema|database|sequence|collection|(?:for|foreign|primary) key|(?:in|type) object|object name|module(?: named)?|import name|package|class|type|function|method|variable|fields?|keyword|property|path|reading|setting|template|filter|tag|model|lookup|subcommand|invoke|because|(?:keyword|positional|only|required|for) arguments?|(?:bind|required) parameter|reverse for|instances of|did you mean|(?:select|prefetch)_related|for [-+*/%&|]+):? \(?|\bhost=|\w\.|\{'type': |'loc': [([])$/i;
const AFTER_A_NAME = /^ (?:object|argument|codec|property|invocation|instance|is not (?:defined|callable|a function)|is undefined)\b/;
const BEFORE_A_KEY = /(?:Key(?:NotFound)?(?:Error|Exception)[:(] ?|(?:given|array) key )$/;
const HARMLESS =
  /^(?:[ -/:-@[-^`{-~]{0,3}|(?:%[A-Za-z][^\w%]{0,2}T?)+|[1-5]\d\d(?: [A-Z][A-Za-z]+)+|str|int|float|bool|bytes|list|dict|tuple|NoneType|None|null|undefined|\[object Object\]|\w+ object)$/;
const BEFORE_A_MESSAGE = /(?:(?:Error|Exception|Disconnected)\((?:.*, )?|\(\d+, b?|\('[\w*]{3,5}', |'msg': |(?:string|details|message) ?= ?)$/;
const BEFORE_A_SENTENCE = /(?:[[(]|\.['"], )$/;
const BEFORE_AN_ADDRESS = /\b(?:url|directory|denied|open|stat|module):? $/i;
const PATH = /(:\/\/[^/\s]*|(?<![^\s'"(=]))(\/[^\s?#'"]*[^\s?#'".,:;)])/g;
const NUMBER = /(?<![\w.:-])\+?(?:\(\d+\) ?)?\d(?:[ -]?\d){5,}(?![\w-]| ?(?:ms|bytes|milliseconds)\b)/g;

const QUOTES = ["''", '""', "``", "“”", "‘’", "«»"];
// A quote inside the value does not end it: one before a letter, or one that another closing quote follows.
const QUOTATIONS = QUOTES.map(([opening, closing]) => {
  const another = String.raw`(?:[^${opening}${closing}]*[^\s([{=:,${opening}${closing}])?${closing}(?!\w)`;
  return String.raw`${opening}(?:\\.|[^\\])*?(?:${closing}(?!\w|${another})|\\?$)`;
});
const QUOTED = new RegExp(String.raw`(?:(?<!\w)|(?<=\b[bN]))(?:${QUOTATIONS.join("|")})`, "g");

/**
 * `kind` is the exception's type, where the message does not begin with it.
 * @param {string} whole
 */
function maskMessage(whole, kind = "") {
  let line = oneLine(whole.slice(0, LONGEST)).replace(/`([\w.:?!=]+)'/g, "'$1'") + (whole.length > LONGEST ? "…" : "");
  const values = [];
  for (const place of VALUE_PLACES) {
    for (const [all, lead] of line.matchAll(place)) values.push(all.slice(lead.length).replace(/^['"]+|['"]+$/g, ""));
    line = line.replace(place, `$1${MASK}`);
  }
  const message = maskSecrets(withoutRepeats(line, values));
  const sql = startOfSql(message);
  return maskSecrets(maskProse(message.slice(0, sql), `${kind}: `) + maskStatement(message.slice(sql)).replace(EMAIL, MASK));
}

/**
 * The frames stay, and the text between them is masked.
 * @param {string} stack
 */
function maskStack(stack) {
  const parts = stack.split(/^(\s+at (?:async )?(?:[^()\n]+ \()?(?:(?:[^()\n]|\([^()\n]*\))+:\d+:\d+|<anonymous>|native|index \d+)\)?)(?: \{)?$/m);
  const masked = parts.map((part, position) => (position % 2 ? `    ${part.trim()}` : maskMessage(part)));
  return masked.filter(Boolean).join("\n");
}

/**
 * @param {string} prose
 * @param {string} lead
 * @returns {string}
 */
function maskProse(prose, lead, depth = 0) {
  const text = prose
    .replace(ASSIGNED, `$1${MASK}`)
    .replace(REJECTED, (all, complaint) => (BEFORE_A_NAME.test(complaint) ? all : complaint + MASK));
  const values = [];
  let [masked, seen, wasAName] = ["", 0, false];
  for (const { 0: quoted, index } of text.matchAll(QUOTED)) {
    const [between, before] = [text.slice(seen, index), (lead + text.slice(0, index)).slice(-80)];
    const closing = quoted.length > 1 && QUOTES.includes(quoted[0] + quoted.slice(-1)) ? quoted.slice(-1) : "";
    let inner = quoted.slice(1, quoted.length - closing.length);
    seen = index + quoted.length;
    wasAName = isAName(inner, before, text.slice(seen), wasAName && /^,? (?:and |or |from )?$/.test(between));
    if (!wasAName && !HARMLESS.test(inner)) {
      if (depth < DEEPEST && isProse(inner, before)) {
        inner = maskProse(inner, "", depth + 1);
      } else {
        values.push(inner);
        inner = MASK;
      }
    }
    masked += maskShapes(between) + quoted[0] + inner + closing;
  }
  return withoutRepeats(masked + maskShapes(text.slice(seen)), values);
}

/**
 * A value may be said again, where nothing marks it as one.
 * @param {string} text
 * @param {string[]} values
 */
function withoutRepeats(text, values) {
  return values.reduce((all, value) => (value.length < SHORTEST_REPEATED ? all : all.replaceAll(value, MASK)), text);
}

/**
 * Whether what is quoted is a message or an address, of which only parts are values.
 * @param {string} text
 * @param {string} before
 */
function isProse(text, before) {
  if (!text.includes(" ")) return text.includes("/") && BEFORE_AN_ADDRESS.test(before);
  if (BEFORE_A_MESSAGE.test(before)) return /^[A-Z]| .* /.test(text);
  return text.endsWith(".") && BEFORE_A_SENTENCE.test(before);
}

/**
 * @param {string} text
 * @param {string} before
 * @param {string} after
 * @param {boolean} inAList
 */
function isAName(text, before, after, inAList) {
  if (/(?:host=|server at |host name )$/.test(before)) return /^[\w.:-]+$/.test(text);
  if (!NAME.test(text)) return false;
  if (inAList || BEFORE_A_NAME.test(before) || AFTER_A_NAME.test(after)) return !isOpaque(withoutHashes(text));
  // A key may be data as well as a name, so it must look more like one.
  const isAKey = BEFORE_A_KEY.test(before) || after[0] === "=" || (after[0] === ":" && /(?:\{ ?|, )$/.test(before));
  return isAKey && !isOpaque(text) && !(text.includes("_") ? /\d{3}/ : /\d/).test(text);
}

/**
 * Tools put one in the names of constraints, as in `reviews_book_id_b7e9bb6d_fk`.
 * @param {string} name
 */
function withoutHashes(name) {
  return name.replace(/(?<=_)[\da-fA-F]{8,16}(?=_)|(?<=__)[\dA-F]{8,16}$|(?<=^[UPF][QK]_)[\da-f]+$/g, "");
}

/** @param {string} text */
function maskShapes(text) {
  return text
    .replace(PATH, (_, origin, path) => origin + maskPath(path, "", origin))
    .replace(EMAIL, MASK)
    .replace(NUMBER, MASK)
    .replace(/[A-Za-z0-9][\w+=-]{7,}/g, (word, at, all) => {
      const isAQuantity = /^\d+m?s$/.test(word) || /^ (?:ms|bytes)/.test(all.slice(at + word.length));
      return !isAQuantity && (isOpaque(withoutHashes(word)) || /^(?!ORA-|SQL)[A-Za-z]+-\d{4,}$/.test(word)) ? MASK : word;
    });
}

module.exports = { maskMessage, maskStack };
