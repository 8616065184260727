// For a maintainer: how much each user has asked, by day. No text of theirs is here.

import { call } from "../api.js";
import { element } from "../parts/dom.js";
import { figure } from "../parts/format.js";
import { emptyNote, heading, meter, tiles } from "../parts/page.js";
import { Table } from "../parts/table.js";

const DAYS = 30;
const REFRESH_SECONDS = 10;
const nameOf = ({ name, email, user }) => name || email || user;
const user = (row) => [element("span", {}, nameOf(row)), element("small", {}, row.name && row.email)];
const count = (name, field) => ({
  name,
  style: "number",
  draw: (row) => figure(row[field]),
  sortBy: (row) => row[field],
});
const COLUMNS = [
  { name: "Day", style: "time", draw: (row) => row.day, sortBy: (row) => row.day },
  { name: "User", style: "name", draw: user, sortBy: nameOf },
  count("Questions", "questions"),
  count("Tool calls", "tool_calls"),
  count("Tokens", "tokens"),
  { name: "Against the most tokens", style: "gauge", draw: (row) => meter(row.share) },
];

export function usageView(view) {
  const keyOf = (row) => `${row.day} ${row.user}`;
  const table = new Table({ label: "Usage", columns: COLUMNS, keyOf, view, sort: "-Day" });
  const [totals, note] = [element("div"), emptyNote()];
  view.root.append(heading("Usage", `The last ${DAYS} days, by user and by day in UTC.`), totals, table.element, note);

  function draw({ usage }) {
    const sum = (field) => figure(usage.reduce((total, row) => total + row[field], 0));
    const users = new Set(usage.map((row) => row.user));
    totals.replaceChildren(
      tiles({
        Users: figure(users.size),
        Questions: sum("questions"),
        "Tool calls": sum("tool_calls"),
        Tokens: sum("tokens"),
      }),
    );
    const most = usage.reduce((highest, row) => Math.max(highest, row.tokens), 0);
    table.show(usage.map((row) => ({ ...row, share: row.tokens / most })));
    note.textContent = usage.length ? "" : "Nobody has asked anything yet.";
  }

  view.live(() => call("GET", `usage/team?days=${DAYS}`), draw, REFRESH_SECONDS);
}
