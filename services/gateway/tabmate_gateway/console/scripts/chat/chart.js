// A chart's ECharts options, drawn as plain bars or a line. ECharts itself would be five times the whole console.

import { drawing, element } from "../parts/dom.js";
import { figure } from "../parts/format.js";

const MOST_BARS = 24;
const listed = (value) => [value ?? []].flat();

export function chart(options) {
  const title = listed(options.title)[0]?.text ?? "Chart";
  const categories = [...listed(options.xAxis), ...listed(options.yAxis)].find((axis) => axis?.data)?.data ?? [];
  const all = listed(options.series);
  const drawn = all.flatMap((series) => {
    const points = listed(series?.data).map((datum, at) => point(datum, categories[at] ?? at + 1));
    const known = points.filter(({ value }) => Number.isFinite(value));
    if (!known.length) return [];
    const name = all.length > 1 && series.name && element("p", {}, series.name);
    const isLine = series.type === "line" && known.length > 1;
    return isLine ? [name, ...line(known)] : [name, ...bars(known, series.label?.formatter)];
  });
  if (!drawn.length) drawn.push(element("p.aside", {}, "Only the extension can draw this chart."));
  return element("figure.chart", {}, element("figcaption", {}, title), ...drawn);
}

/** A datum is a number, an `[x, y]` pair, or either as the `value` of an object. */
function point(datum, category) {
  const value = listed(datum?.value ?? datum);
  const label = datum?.name ?? (value.length > 1 ? value[0] : (category.value ?? category));
  return { label: String(label), value: Number.parseFloat(value.at(-1)) };
}

function bars(points, formatter) {
  const shown = points.slice(0, MOST_BARS);
  const longest = Math.max(...shown.map(({ value }) => Math.abs(value))) || 1;
  const format = /^[^{]*\{c\}[^{]*$/.test(formatter) ? formatter : "{c}";
  const rows = shown.flatMap(({ label, value }) => {
    const bar = element("i");
    bar.style.setProperty("--share", Math.abs(value) / longest);
    return [element("dt", { title: label }, label), element("dd", {}, bar, format.replace("{c}", figure(value)))];
  });
  const left = points.length - shown.length;
  return [element("dl", {}, ...rows), left ? element("p.aside", {}, `and ${figure(left)} more`) : ""];
}

function line(points) {
  const values = points.map(({ value }) => value);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((one, other) => pick(one, other)));
  const corners = values.map((value, at) => `${at / (values.length - 1)},${1 - (value - low) / (high - low || 1)}`);
  const ends = [points[0].label, `${figure(low)} to ${figure(high)}`, points.at(-1).label];
  const polyline = drawing("polyline", { points: corners.join(" ") });
  return [
    drawing("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, polyline),
    element("p.ends", {}, ...ends.map((text) => element("span", {}, text))),
  ];
}
