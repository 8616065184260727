// A table whose rows can change under the reader, and whose order is in the view's address.

import { drawList, element } from "./dom.js";

export class Table {
  #rows = [];
  #most;
  #body = element("tbody");

  /**
   * A column is `{name, draw, style, sortBy}`. `style` holds its cells' classes, and with `sortBy` its heading sorts.
   * `sort` is the first order: a column's name, after a minus for the greatest first. Only a table with a `view` sorts.
   */
  constructor({ label, columns, keyOf, view, sort, onSort }) {
    Object.assign(this, { columns, keyOf, view, onSort, firstSort: sort });
    this.headings = columns.map((column) => this.#heading(column));
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    this.element = element("table.list", { ariaLabel: label, hidden: true }, head, this.#body);
  }

  get sort() {
    return this.view?.query.sort ?? this.firstSort ?? "";
  }

  show(rows, most = Infinity) {
    this.#rows = rows;
    this.#most = most;
    const isDescending = this.sort.startsWith("-");
    const sorted = this.columns.find(({ name, sortBy }) => sortBy && name === this.sort.replace("-", ""));
    const order = (one, other) => compare(sorted.sortBy(one), sorted.sortBy(other)) * (isDescending ? -1 : 1);
    const direction = isDescending ? "descending" : "ascending";
    this.columns.forEach((column, at) => (this.headings[at].ariaSort = column === sorted ? direction : null));
    const ordered = sorted ? rows.toSorted(order) : rows;
    drawList(this.#body, ordered.slice(0, most), this.keyOf, (row) => this.#row(row));
    this.element.hidden = !rows.length;
  }

  #row(row) {
    const cell = ({ draw, style = "" }) => element("td", { className: style }, ...[draw(row)].flat());
    return element("tr", {}, ...this.columns.map(cell));
  }

  #heading({ name, style = "", sortBy }) {
    if (!(sortBy && this.view)) return element("th", { className: style }, element("span", {}, name));
    const onclick = () => {
      const [first, second] = /number|time/.test(style) ? [`-${name}`, name] : [name, `-${name}`];
      this.view.setQuery({ sort: this.sort === first ? second : first });
      this.show(this.#rows, this.#most);
      this.onSort?.();
    };
    return element("th", { className: style }, element("button", { onclick }, name));
  }
}

/** A cell that names a request or a route, and whose link covers its row. */
export function linkedName(name, service, href) {
  return [element("a.whole", { href, title: name }, name || "(unnamed)"), element("small", {}, service)];
}

const compare = (one, other) => (typeof one === "string" ? one.localeCompare(other) : one - other);
