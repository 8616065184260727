// Figures, statements and places in code, as the waterfall and the console write them.

export const figure = (value) => value.toLocaleString("en");

export function duration(ms) {
  if (ms >= 5_400_000) return `${(ms / 3_600_000).toFixed(1)} h`;
  if (ms >= 120_000) return `${(ms / 60_000).toFixed(1)} min`;
  if (ms >= 999.5) return `${(ms / 1000).toFixed(2)} s`;
  if (ms >= 0.9995 || ms === 0) return `${Number(ms.toPrecision(3))} ms`;
  return `${Math.round(ms * 1000)} µs`;
}

/** Such as `shop/views.py:42 in order_list`. Any part may be unknown. */
export function placeInCode(code) {
  const location = code.file && code.line ? `${code.file}:${code.line}` : code.file;
  return [location, code.function].filter(Boolean).join(" in ");
}

export function counted(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Without a long list of columns, which would leave no room for the table. */
export const shortStatement = (statement) => statement.replace(/^(select) .{20,}? (from )/i, "$1 … $2");
