// The small marks that stand for a finding or a problem.

import { call } from "../api.js";
import { drawing, element } from "./dom.js";
import { counted, placeInCode } from "./format.js";

let kinds = {};

export async function loadKinds() {
  kinds = await call("GET", "console/kinds.json");
}

export const titleOf = (kind) => kinds[kind]?.title ?? kind;

export function kindChip(kind) {
  const { failure, meaning = "" } = kinds[kind] ?? {};
  return element(failure ? "span.chip.failure" : "span.chip.slow", { title: meaning }, titleOf(kind));
}

/** Whose code a problem is in. */
export const whereItLies = ({ service, in_page: isInPage }) => (isInPage ? `${service}, in the browser` : service);

/** A narrow screen breaks it after a folder, and not inside the line's number. */
export function breakablePlace(code) {
  const parts = placeInCode(code).split(/(?<=\/)/);
  return parts.flatMap((part) => [part, element("wbr")]);
}

/** Fixing a failure would not save the time that its request took. */
export const costsTime = (problem) => problem.saving_ms > 0 && !kinds[problem.kind]?.failure;

/** A bar for each hour's or day's count, oldest first. */
export function trend({ counts, period }) {
  const most = Math.max(...counts, 1);
  const bars = counts.map((count, at) => {
    const height = count ? Math.max((count / most) * 24, 4) : 1.5;
    return drawing("rect", { x: at * 6, y: 24 - height, width: 4, height, rx: 0.75, class: count ? "seen" : "" });
  });
  const total = counts.reduce((sum, count) => sum + count);
  const title = drawing("title", {}, `${period}: seen ${counted(total, "time")}`);
  const viewBox = `0 0 ${counts.length * 6 - 2} 24`;
  return drawing("svg", { class: "trend", viewBox, preserveAspectRatio: "none", role: "img" }, title, ...bars);
}
