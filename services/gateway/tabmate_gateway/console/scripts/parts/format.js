// Figures and times, as a person reads them.

export * from "../../../waterfalls/assets/format.js";

/** The time of day, and the date too unless it is today's, with the year unless it is this one. */
export function when(moment, timeStyle = "short") {
  const [date, now] = [new Date(moment), new Date()];
  if (date.toDateString() === now.toDateString()) return date.toLocaleTimeString([], { timeStyle });
  const year = date.getFullYear() === now.getFullYear() ? undefined : "numeric";
  return date.toLocaleString([], { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
}
