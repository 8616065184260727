// Figures and times, as a person reads them.

export * from "../../../waterfalls/assets/format.js";

/** The time of day, and the date too unless it is today's. */
export function when(moment, timeStyle = "short") {
  const date = new Date(moment);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString([], { timeStyle });
  return date.toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}
