// Express and pg on Postgres. The benchmark makes its requests, and reads its CPU time at /cpu.
const express = require("express");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.env.DATABASE_URL, max: 1 });
const app = express();

app.get("/statements/:count", async (request, response) => {
  const rows = [];
  for (let number = 0; number < Number(request.params.count); number++) {
    rows.push((await pool.query("SELECT $1::int AS id", [number])).rows[0]);
  }
  response.json(rows);
});

app.get("/cpu", (_request, response) => {
  const { user, system } = process.cpuUsage();
  response.json((user + system) / 1e6);
});

const server = app.listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
