/** What `auto/plan.py` puts in `TABMATE_PROBE`, as far as Node reads it. */
interface Plan {
  endpoint: string;
  root: string;
  service: string;
  replaced: Record<string, string | null>;
  attributes: string[];
  key_file: string;
  node_folder: string;
  node_has_sdk: boolean;
}

/** A span of the SDK in the side folder, which is not there when the types are checked. */
interface Span {
  name: string;
  kind: number;
  attributes: Record<string, unknown>;
  events: { attributes?: Record<string, unknown> }[];
  resource: { attributes: Record<string, unknown> };
  setAttribute(name: string, value: unknown): void;
}
