// Begins an action for each thing that the user does.

import { begin, open, prolong } from "./actions.js";
import { listen, now } from "./guard.js";
import { controlOf, labelOf } from "./labels.js";
import { FIELDS, noteTyping, watchPrompts } from "./privacy.js";
import { addStep } from "./steps.js";
import { keep } from "./tab.js";

const SAME_GESTURE_MS = 5;
const NO_STEP = /^(Tab|Enter| |Shift|Control|Alt|Meta)$/; // these move the focus, click, or come before another
const CLICKED_FIELDS = "[type=checkbox],[type=radio],[type=submit],[type=button],[type=reset],[type=image]";

/** The latest action of the user's. @type {{action: Action, control: Element, clickedAt?: number} | undefined} */
let latest;
/** @type {SubmitEvent | undefined} */
let submission;

/** A fake clock stamps events too. @param {Event} event */
const timeOf = (event) => Math.min(event.timeStamp, now());

const stillOpen = () => (latest?.action === open() ? latest : undefined);

/** @type {(kind: Action["kind"], control: Element, event: Event) => NonNullable<typeof latest>} */
function act(kind, control, event) {
  return (latest = { action: begin(kind, labelOf(control), timeOf(event)), control });
}

/** @type {(action: Action, kind: Step["kind"]) => void} */
function makeStep(action, kind) {
  action.steps = addStep({ kind, label: action.label }, action.isStep);
  action.isStep = true;
}

/** The same key again, or the same field after a pause, is no new step. @type {typeof makeStep} */
function makeStepOnce(action, kind) {
  const last = action.steps.at(-1);
  action.isStep = last?.kind === kind && last.label === action.label;
  makeStep(action, kind);
}

/** @param {MouseEvent} event */
function click(event) {
  const [control, before] = [controlOf(event), stillOpen()];
  // A label passes its click on to its field.
  if (before?.clickedAt && event.timeStamp - before.clickedAt < SAME_GESTURE_MS && "labels" in control) return;
  const wasPressed = before && !before.action.isStep && (before.action.kind === "click" || before.control === control);
  const gesture = wasPressed ? before : act("click", control, event);
  gesture.clickedAt = event.timeStamp;
  if (gesture.action.kind !== "click") Object.assign(gesture.action, { kind: "click", label: labelOf(control) });
  gesture.action.isLink = control.matches("a[href]");
  const onlyFocuses = control.matches(FIELDS) && !control.matches(CLICKED_FIELDS);
  if (!onlyFocuses) makeStep(gesture.action, "click");
  prolong(gesture.action);
}

/** A shortcut. Which character it was is not said, since its user may have meant to type it. */
function press(/** @type {KeyboardEvent} */ event) {
  const control = controlOf(event);
  if (control.matches(FIELDS)) return type(event);
  const action = begin("key", event.key.length > 1 ? event.key : "a character", timeOf(event));
  latest = { action, control };
  if (!NO_STEP.test(event.key)) makeStepOnce(action, "key");
}

/** Typing in one field is one action, however many keys it takes. @param {Event} event */
function type(event) {
  const [control, before] = [controlOf(event), stillOpen()];
  const isInput = event.type === "input";
  if (isInput && control.matches(CLICKED_FIELDS)) return;
  const { action } =
    before?.action.kind === "type" && before.control === control ? before : act("type", control, event);
  action.turn++;
  if (isInput && !action.isStep) makeStepOnce(action, "type");
  prolong(action);
}

/** @param {SubmitEvent} event */
function submit(event) {
  const [form, before] = [/** @type {HTMLFormElement} */ (event.target), stillOpen()];
  const { action } = before?.action.kind === "click" ? before : act("submit", event.submitter ?? form, event);
  action.kind = "submit";
  makeStep(action, "submit");
  submission = event;
}

/** The next page cannot see how it was asked for. */
function notePost() {
  if (!submission || submission.defaultPrevented) return;
  const form = /** @type {Element} */ (submission.target);
  const method = submission.submitter?.getAttribute("formmethod") ?? form.getAttribute("method");
  submission = undefined;
  if (method?.toLowerCase() === "post") keep("posted", true);
}

export function watchInput() {
  /** @type {(type: string, listener: (event: any) => unknown) => void} */
  const onUsers = (type, listener) => listen(window, type, (event) => event.isTrusted && listener(event));
  listen(window, "input", (event) => noteTyping(event.composedPath()[0]));
  onUsers("pointerdown", (event) => act("click", controlOf(event), event));
  onUsers("click", click);
  onUsers("keydown", (event) => event.repeat || press(event));
  listen(window, "input", type); // a test runner picks an option with an event of its own
  onUsers("submit", submit);
  listen(window, "pagehide", notePost);
  watchPrompts();
}
