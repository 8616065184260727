import { visit } from "./visit.ts";

visit().then((stacks) => console.error(stacks.join("\n")));
