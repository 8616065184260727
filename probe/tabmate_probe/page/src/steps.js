// What the user has done in this tab, for a bug report.

import { address } from "./privacy.js";
import { keep, recall } from "./tab.js";

const MOST_STEPS = 12;

let lastPage = "";
/** @type {Step[]} */
let steps = [];

/** Gives the steps so far. @type {(step: Step, replacesLast?: boolean) => Step[]} */
export function addStep(step, replacesLast) {
  const kept = recall("steps"); // a frame of the page may have added some
  const earlier = Array.isArray(kept) ? kept : steps;
  steps = [...(replacesLast ? earlier.slice(0, -1) : earlier), step].slice(-MOST_STEPS);
  keep("steps", steps);
  return steps;
}

/** Gives the steps so far, with the page that a single-page app has gone to since the last. */
export function stepsNow() {
  const page = address(location.href);
  if (page !== lastPage && window === top) addStep({ kind: "page", label: page });
  lastPage = page;
  return steps;
}

/** For a page that the Back button has brought back as it was. */
export function returnToPage() {
  lastPage = "";
  stepsNow();
}
