/** What `auto/plan.py` puts in `TABMATE_PROBE`, as far as Node reads it. */
interface Plan {
  endpoint: string;
  root: string;
  service: string;
  replaced: Record<string, string | null>;
  attributes: string[];
  key_file: string;
  send_at_once: boolean;
  page_relay: string;
  page_notice: string;
  node_folder: string;
  node_has_sdk: boolean;
}

/** A span of the SDK in the side folder, which is not there when the types are checked. */
interface Span {
  name: string;
  kind: number;
  attributes: Record<string, unknown>;
  events: { name: string; time: Time; attributes?: Record<string, unknown> }[];
  links: { context: Ids }[];
  status: { code: number; message?: string };
  startTime: Time;
  endTime: Time;
  droppedAttributesCount: number;
  droppedEventsCount: number;
  instrumentationScope: { name: string };
  parentSpanContext?: Ids;
  spanContext(): Ids;
  resource: { attributes: Record<string, unknown> };
  setAttribute(name: string, value: unknown): void;
  ended: boolean;
}

type Ids = { traceId: string; spanId: string };
type Time = [seconds: number, nanoseconds: number];

/** A place in the app's source or, with `isBuilt`, in a built file that has no map. */
interface Site {
  file: string;
  line: number;
  column: number;
  function: string;
  isBuilt?: boolean;
}

/** Where the app asked for a query or a call, and what its ORM says of it. */
interface Origin {
  site: Site;
  callers: string; // all the app's frames, which tell a loop from several calls of one helper
  orm?: string;
  model?: string;
  reads?: "relation" | "count"; // what it could be replaced by, in the query of the rows that it serves
  relations?: () => Relation[]; // those that this query could be told to load
  filter?: unknown; // MongoDB's, which has no parameters
}

interface Relation {
  name: string;
  model: string;
  many: boolean;
  key?: string; // the column that it follows, if the ORM says
}

interface Frame extends NodeJS.CallSite {
  getScriptNameOrSourceURL(): string;
  isAsync(): boolean;
}

/** A file of a library's, and what to do to its exports. `replaces` names one that `patch` gives a substitute for. */
interface Patch {
  file: RegExp;
  patch(exports: any): unknown;
  replaces?: string;
}

/** A response's headers, by their names in lower case. Among changes, `undefined` removes one. */
type HeaderMap = Record<string, string | number | string[] | undefined>;

/** Where a page that was held goes. `send` and `destroy` return whether there is room for more. */
interface Wire {
  begin(changes: HeaderMap): void;
  send(piece: Buffer, isLast: boolean): boolean;
  settle(isTagged: boolean, obstacle: string): void;
  destroy(): boolean;
}
