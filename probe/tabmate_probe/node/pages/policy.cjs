// Whether a Content-Security-Policy, as it stands, lets the page script load and report. As `auto/pages/policy.py`.
"use strict";

const SCRIPT = "/_tabmate/page.js";
const REPORTS = "/_tabmate/page";
const NEEDS = { [SCRIPT]: ["script-src-elem", "script-src", "default-src"], [REPORTS]: ["connect-src", "default-src"] };
const HOST_SOURCE = /^(?:(\w+):\/\/)?(\*|(?:\*\.)?[\w.-]+)(?::(\d+|\*))?(\/.*)?$/;

/**
 * What the user would have to allow, or nothing.
 * @param {string} policies separated by commas. All must agree
 * @param {string} origin
 */
function toAllow(policies, origin) {
  const changes = new Set();
  for (const policy of policies.toLowerCase().split(",")) {
    const named = policy.split(";").map((directive) => directive.trim().split(/\s+/));
    const directives = new Map(named.reverse().map(([name, ...sources]) => [name, sources])); // a name's first counts
    for (const [path, fallbacks] of Object.entries(NEEDS)) {
      const name = fallbacks.find((one) => directives.has(one));
      const sources = name && directives.get(name);
      if (!sources) continue;
      if (path === SCRIPT && sources.includes("'strict-dynamic'")) {
        changes.add(`'self' in ${name}, without 'strict-dynamic'`);
      } else if (!sources.some((source) => matches(source, origin, path))) {
        changes.add(`'self' in ${name}`);
      }
    }
    const sandbox = directives.get("sandbox");
    if (sandbox && !(sandbox.includes("allow-scripts") && sandbox.includes("allow-same-origin"))) {
      changes.add("allow-scripts and allow-same-origin in sandbox");
    }
  }
  return [...changes].join(", and ");
}

/**
 * @param {string} source
 * @param {string} origin
 * @param {string} path
 */
function matches(source, origin, path) {
  const page = new URL(origin);
  if (["'self'", "*", "http:", page.protocol].includes(source)) return true;
  const [, scheme = "http", host, port, folder = path] = HOST_SOURCE.exec(source) ?? [];
  const usualPort = page.protocol === "https:" ? 443 : 80;
  return (
    ["http:", page.protocol].includes(`${scheme}:`) &&
    (host === page.hostname || (host?.startsWith("*") && page.hostname.endsWith(host.slice(1)))) &&
    (port === "*" || Number(port ?? usualPort) === Number(page.port || usualPort)) &&
    (folder === path || (folder.endsWith("/") && path.startsWith(folder)))
  );
}

module.exports = { REPORTS, SCRIPT, toAllow };
