const { createServer } = require("node:http");
const { Pool } = require("pg");

const pool = new Pool({ connectionString: process.argv[2], allowExitOnIdle: true });

async function listTables(request, response) {
  for (let id = 0; id < 20; id++) await pool.query("SELECT relname FROM pg_class WHERE oid = $1", [id]);
  response.end();
}

const server = createServer(listTables).listen(0, "127.0.0.1", async () => {
  await fetch(`http://127.0.0.1:${server.address().port}/tables`);
  server.close();
});
