import { visit } from "./visit.ts";

test("one page fails", async () => expect(await visit()).toHaveLength(3), 120_000);
