// How fast each route is, and how often it fails.

import { call, withQuery } from "../api.js";
import { element } from "../parts/dom.js";
import { duration, figure } from "../parts/format.js";
import { emptyNote, heading, meter, searchBox, toolbar } from "../parts/page.js";
import { linkedName, Table } from "../parts/table.js";

const COLUMNS = [
  { name: "Route", style: "name", draw: routeName, sortBy: (row) => row.route },
  { name: "Requests", style: "number", draw: (row) => figure(row.count), sortBy: (row) => row.count },
  { name: "Errors", style: "number", draw: errors, sortBy: (row) => row.errors },
  { name: "Median", style: "number", draw: (row) => duration(row.p50_ms), sortBy: (row) => row.p50_ms },
  { name: "p95", style: "number", draw: (row) => duration(row.p95_ms), sortBy: (row) => row.p95_ms },
  { name: "Against the slowest", style: "gauge", draw: (row) => meter(row.share) },
];

function routeName({ route, service }) {
  return linkedName(route, service, withQuery("#/requests", { service, route }));
}

function errors(row) {
  return element(row.errors ? "b.error" : "span.aside", {}, figure(row.errors));
}

export function routesView(view) {
  const keyOf = (row) => `${row.service} ${row.route}`;
  const table = new Table({ label: "Routes", columns: COLUMNS, keyOf, view, sort: "-p95" });
  const note = emptyNote();
  const tools = toolbar(searchBox(view, "Search routes", () => refresh()));
  view.root.append(heading("Routes", "How long each route takes, and how often it fails."), tools, table.element, note);

  function draw({ routes }) {
    const words = (view.query.q ?? "").toLowerCase();
    const found = routes.filter(({ service, route }) => `${service} ${route}`.toLowerCase().includes(words));
    const slowest = Math.max(...found.map((row) => row.p95_ms));
    table.show(found.map((row) => ({ ...row, share: row.p95_ms / slowest })));
    const nothing = words ? "Nothing matches." : "No route has been seen yet.";
    note.textContent = found.length ? "" : nothing;
  }

  const refresh = view.live(() => call("GET", "routes"), draw);
}
