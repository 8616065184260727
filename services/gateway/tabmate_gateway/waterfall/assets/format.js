// Figures, statements and places in code, as the waterfall and the console write them.

export const figure = (value) => value.toLocaleString("en");

/** Rounds as Python does: the float's exact value, which `toPrecision` spells out, with a tie to the even digit. */
function rounding(digits) {
  const { format } = new Intl.NumberFormat("en", { ...digits, roundingMode: "halfEven", useGrouping: false });
  return (value) => format(value.toPrecision(60));
}

const whole = rounding({ maximumFractionDigits: 0 });
const tenths = rounding({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const twoDigits = rounding({ maximumSignificantDigits: 2 });

/** The same as `duration` in `wording.py`, so that a figure and the sentence beside it agree. */
export function duration(ms) {
  if (ms >= 5_400_000) return `${tenths(ms / 3_600_000)} h`;
  if (ms >= 120_000) return `${tenths(ms / 60_000)} min`;
  if (ms >= 999.5) return `${tenths(ms / 1000)} s`;
  return `${ms >= 0.01 && ms < 9.95 ? twoDigits(ms) : whole(ms)} ms`;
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
