// Raw SQL under Express. Each argument is a request to make, or `edit`, which fixes the loop on disk alone.
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import express from "express";
import pg from "pg";

const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, allowExitOnIdle: true });
const app = express().set("env", "test").use(express.urlencoded());
const JOINED = false;

app.get("/orders", async (request, response) => {
  const limit = [request.query.limit ?? 20];
  if (JOINED) {
    await pool.query("SELECT c.oid FROM pg_class c LEFT JOIN pg_index ON indrelid = c.oid LIMIT $1", limit);
  } else {
    const { rows } = await pool.query("SELECT oid FROM pg_class LIMIT $1", limit);
    for (const { oid } of rows) await pool.query("SELECT * FROM pg_index WHERE indrelid = $1", [oid]);
  }
  response.end();
});

app.post("/price", (request, response) => {
  response.json({ each: String(12n / BigInt(request.body.bags)) });
});

// Not with `fetch`, whose span would be the root of each trace.
function send(line, form = "") {
  const socket = connect(server.address().port, "127.0.0.1");
  const headers = `Content-Type: application/x-www-form-urlencoded\r\nContent-Length: ${form.length}`;
  socket.write(`${line} HTTP/1.0\r\n${headers}\r\n\r\n${form}`);
  return text(socket);
}

const server = app.listen(0, "127.0.0.1", async () => {
  for (const argument of process.argv.slice(2)) {
    if (argument === "edit") {
      writeFileSync("orders.mjs", readFileSync("orders.mjs", "utf8").replace("JOINED = false", "JOINED = true"));
    } else if (argument.startsWith("/")) {
      await send(`GET ${argument}`);
    } else {
      await send("POST /price", `bags=${argument}&csrf_token=${Math.random()}`);
    }
  }
  server.close();
});
