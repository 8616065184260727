// Database statements without their literals.
"use strict";

const { maskSecrets, oneLine } = require("./text.cjs");

const LONGEST = 16_000;

/** @param {RegExp} bracketedName */
function literals(bracketedName) {
  const kinds = [
    /(?<comment>\/\*.*?(?:\*\/|$)|--[^\n]*|(?<!\S)# [^\n']{0,200}'[^\n]{0,200}\n)/,
    /\b[Nn]?[Qq]'(?:\[.*?\]'|\(.*?\)'|\{.*?\}'|<.*?>'|(?<mark>[!#|~^]).*?\k<mark>'|[[({<!#|~^].*)/,
    // Dialects disagree on whether \' ends a string, so such a string runs to the statement's last quote.
    /(?:\b[EeNnXxBb])?'(?:[^'\\]|''|\\[^'])*(?:'|\\'(?:.*')?|(?<unclosed>\\?$))/,
    /(?<![\w$])\$(?<tag>[A-Za-z_]*)\$.*?(?:\$\k<tag>\$|$)/,
    /(?<quoted>"(?:[^"\\]|\\.)*(?:"|\\?$))/,
    new RegExp(`(?<name>\`[^\`]*\`|${bracketedName.source})`),
    /\b[\dA-Fa-f]{8}(?:-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}\b/,
    /(?<![\p{L}\w$@?])(?<![\s(=,]:)\d[\w.]*(?:(?<=[eE])[-+]\d+)?/u,
  ];
  return new RegExp(kinds.map((kind) => kind.source).join("|"), "gsu");
}

// Brackets hold a name in SQL Server. Elsewhere they may hold an array, so only words with an apostrophe are a name.
const SQL_SERVER_LITERAL = literals(/\[(?:[^\]]|\]\]){1,128}\]/);
const LITERAL = literals(/(?<![\w\])])\[(?![EeNnXxBb]')[A-Za-z_][\w -]{0,64}(?<=\w)'[\w -]{0,64}\]/);
// Double quotes hold a name in standard SQL, and a string in MySQL, SQLite and JSON. The place tells which.
const BEFORE_A_VALUE = /(?:[=<>:]|\b(?:like|between|then|else|by(?<=identified by)|password))\s*$/i;
const VALUES_BEGIN = /\b(?:values|in)\s*\((?!\s*select\b)|[{]/i;
const VALUES_END = /\b(?:returning|conflict|select|from|where|and|or|order|group)\b(?!")/i;
const BEFORE_A_COLLECTION = /^\W*(?:find|insert|update|delete|aggregate|count|distinct)"?\s*:\s*$/;
const KEY_VALUE_COMMAND =
  /^(?:auth|hello|[hm]{0,2}[gs]et(?:all|ex|nx)?|del|expire|[lr]push|b[lr]pop|[sz]add) [^\s=]+(?: (?!=|to )|$)/i;
// In lower case, "select … from" may be prose, so it needs some of SQL's punctuation.
const SQL_BEGINNINGS = [
  /\bSELECT\b.{1,2000}?\b(?:FROM|from)\b/s,
  /\bselect\b(?=.{0,2000}?(?:[*=(`]|\bwhere\b)| ["']| [\w.]+,).{1,2000}?\bfrom\b/is,
  /\b(?:insert\s+into|update\s+\S+\s+set|delete\s+from)\b/i,
];

/**
 * Where a statement begins in this text, or Infinity.
 * @param {string} text
 */
function startOfSql(text) {
  return Math.min(...SQL_BEGINNINGS.map((beginning) => beginning.exec(text)?.index ?? Infinity));
}

/**
 * The statement on one line, without comments, and with `?` for each literal.
 * @param {string} whole
 */
function maskStatement(whole, system = "") {
  const statement = whole.slice(0, LONGEST).trim();
  const isKeyValue = system ? ["redis", "valkey", "memcached"].includes(system) : KEY_VALUE_COMMAND.test(statement);
  const masked = oneLine(isKeyValue ? maskCommand(statement.split(/[\r\n]/, 1)[0]) : maskLiterals(statement, system));
  return masked.includes("://") ? maskSecrets(masked) : masked;
}

/**
 * @param {string} statement
 * @param {string} system
 * @returns {string}
 */
function maskLiterals(statement, system) {
  const literal = ["mssql", "microsoft.sql_server", "mssqlcompact"].includes(system) ? SQL_SERVER_LITERAL : LITERAL;
  const found = [...statement.matchAll(literal)].map((match) => ({ text: match[0], at: match.index, ...match.groups }));
  const matches = /** @type {({ text: string, at: number } & Record<string, any>)[]} */ (found);
  // A string left open may mean that a stray apostrophe turned every string inside out, so all of them go.
  if (matches.at(-1)?.unclosed !== undefined) {
    const first = matches.find((one) => one.text.includes("'") && !(one.comment || one.name || one.quoted));
    return `${maskLiterals(statement.slice(0, first?.at), system)}?`;
  }

  let [masked, copied, seen, inValues] = ["", 0, 0, false];
  for (const { text, at, comment, name, quoted } of matches) {
    let replacement = comment ? " " : name || "?";
    if (quoted) {
      const before = statement.slice(seen, at);
      const parts = before.split(VALUES_BEGIN);
      seen = at + text.length;
      if (parts.length > 1 || inValues) inValues = !VALUES_END.test(parts[parts.length - 1]);
      const isName =
        /^(?:\.|\s*:(?!:))/.test(statement.slice(seen, seen + 40)) ||
        BEFORE_A_COLLECTION.test(statement.slice(0, Math.min(at, 40)));
      const isValue = ["mysql", "mariadb"].includes(system) || inValues || BEFORE_A_VALUE.test(before.slice(-20));
      if (isName || !isValue) replacement = text;
    }
    masked += statement.slice(copied, at) + replacement;
    copied = at + text.length;
  }
  return masked + statement.slice(copied);
}

/**
 * `SET session:4f2a value` becomes `SET session:? ?`: of all the arguments only the key's prefix stays.
 * @param {string} command
 */
function maskCommand(command) {
  const [verb, key, ...rest] = command.trim().split(/\s+/);
  if (!key) return verb;
  const prefix = verb.toUpperCase() === "AUTH" ? "" : (/^[A-Za-z_.-]{1,32}:/.exec(key)?.[0] ?? "");
  return `${verb} ${prefix}?${rest.length ? " ?" : ""}`;
}

/**
 * The text that tells one execution from another, or "" if its values were not recorded.
 * @param {string} whole
 */
function withItsValues(whole) {
  if (whole.length > LONGEST) return "";
  const statement = /\/\*|--/.test(whole)
    ? whole.replace(/('[^']*'|"[^"]*")|\/\*.*?(?:\*\/|$)|--[^\n]*/gs, "$1").trim()
    : whole;
  if (!/[ {]/.test(statement) || /'\?'|(?:other arguments\]|\.\.\.|…)$/.test(statement)) return "";
  return /\?|\$\d+|%s|%\(\w+\)s|:(?<![:\w]:)\w+|@\w+/.test(statement.replace(/'[^']*'/g, "")) ? "" : statement;
}

module.exports = { maskStatement, startOfSql, withItsValues };
