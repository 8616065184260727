/** Given by the server that serves the script. */
declare const settings: { readPage: boolean };

// What the script records. A name_with_underscores is sent as it is.

/** A place in a running script. A line counts from 1, and a column from 0. */
type Place = {
  url: string;
  name: string;
  isInline: boolean;
  line?: number;
  column?: number;
  offset?: number;
  how?: object;
};
type Frame = { file: string; line: number; function: string; is_library: boolean; [more: string]: unknown };
type Sample = { places: Place[]; share: number };
type Step = { kind: "page" | "click" | "key" | "type" | "submit"; label: string };
type Served = { trace: string; span: string; route?: string };
type Outcome = "answered" | "failed" | "cancelled" | "pending";
type Ending = (outcome: Outcome, status?: number, serverTiming?: string) => void;
/** `isOfLoop`: its request followed the answer to another from the same place. */
type Answer = { action: Action; time: number; caller: string; isOfLoop: boolean };
type Freeze = { start: number; duration: number; layout: number; entered?: Place; samples: Sample[] };

type Original = { source: string; line: number; name?: string; content?: string; isIgnored: boolean };
type SourceMap = {
  offset: { line: number; column: number };
  base: string;
  lines: number[][][];
  sources: (string | null)[];
  sourcesContent?: string[];
  sourceRoot?: string;
  names?: string[];
  ignoreList?: number[];
  x_google_ignoreList?: number[];
}[];

interface Call {
  kind: "document" | "call";
  method: string;
  address: string;
  start: number;
  duration: number;
  outcome: Outcome;
  status?: number;
  served?: Served;
  values?: string;
  unchanged?: string;
  operation?: string;
  turn?: number;
  is_prefetch?: boolean;
  isCached?: boolean;
  /** Its places, as JSON, so that equal stacks are equal. */
  caller?: string;
}

interface Action {
  id: string;
  kind: "load" | "click" | "key" | "type" | "submit" | "background";
  label: string;
  page: string;
  steps: Step[];
  /** These three are by `performance.now()`. */
  began: number;
  last: number;
  deadline?: number;
  timer: number;
  turn: number;
  /** It was a load, or the user really did it: a press alone may be the start of a scroll. */
  isStep?: boolean;
  isLink?: boolean;
  isClosed?: boolean;
  waitsFor: Promise<unknown>[];
  requests: Call[];
  redirects: Served[];
  freezes: Freeze[];
  errors: { start: number; type: string; message: string; places: Place[]; is_rejection: boolean }[];
  loaded: string[];
  broken: { start: number; element: string; address: string; status?: number; is_handled: boolean }[];
  paint?: Record<string, unknown>;
  shift?: { start: number; score: number; element: string };
  // Known once it has ended.
  is_cut_short?: boolean;
  start?: number;
  route?: string;
  sees?: string[];
  files?: string[];
}

// What Chromium has, and TypeScript's own declarations lack.

interface Window {
  __pwClock?: { builtins: Window };
}

interface Document {
  prerendering?: boolean;
}

interface PerformanceResourceTiming {
  deliveryType?: string;
}

interface ErrorConstructor {
  stackTraceLimit?: number;
}

interface ScriptTiming extends PerformanceEntry {
  sourceURL: string;
  sourceFunctionName: string;
  sourceCharPosition: number;
  invoker: string;
  invokerType: string;
  windowAttribution: string;
  pauseDuration: number;
  forcedStyleAndLayoutDuration: number;
}

interface ProfilerTrace {
  resources: string[];
  frames: { name: string; resourceId?: number; line?: number; column?: number }[];
  stacks: { frameId: number; parentId?: number }[];
  samples: { timestamp: number; stackId?: number }[];
}

declare class Profiler extends EventTarget {
  constructor(options: { sampleInterval: number; maxBufferSize: number });
  stop(): Promise<ProfilerTrace>;
}
