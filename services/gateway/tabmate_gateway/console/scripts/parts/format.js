// Figures and times, as a person reads them.

// The waterfall's own, so that both write a figure alike.
export { counted, duration, placeInCode } from "../../../waterfalls/assets/text.js";

export const figure = (value) => value.toLocaleString("en");

/** The time of day, and the date too unless it is today's. */
export function when(moment, timeStyle = "short") {
  const date = new Date(moment);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString([], { timeStyle });
  return date.toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}
