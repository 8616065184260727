import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import express from "express";
import { close, open } from "./databases.ts";
import { pages } from "./pages.ts";

/** Asks for each page, and gives the frames of the app's own errors. */
export async function visit(): Promise<string[]> {
  await open();
  const stacks: string[] = [];
  const app = express();
  app.get("/items/:id", (_, response) => response.end());
  app.get("/waits", (_, response) => sleep(300).then(() => response.end()));
  for (const [name, page] of Object.entries(pages)) {
    app.get(`/${name}`, async (_, response) => response.json(await page(origin)));
  }
  app.use((error: Error, _request, response, _next) => {
    stacks.push(...error.stack!.split("\n").slice(0, 3));
    response.status(500).end();
  });
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  const get = async (name: string) => (await fetch(`${origin}/${name}`)).text();
  // One request is held up by another's slow function.
  for (const name of Object.keys(pages)) await Promise.all((name === "slow" ? ["waits", name] : [name]).map(get));
  server.close();
  await close();
  return stacks;
}
