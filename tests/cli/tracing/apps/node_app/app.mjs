import { createServer } from "node:http";

async function listItems(origin) {
  for (let id = 0; id < 20; id++) await (await fetch(`${origin}/items/${id}`)).text();
}

const server = createServer(async (request, response) => {
  if (request.url === "/items") await listItems(`http://${request.headers.host}`);
  response.end();
});

server.listen(0, "127.0.0.1", async () => {
  await (await fetch(`http://127.0.0.1:${server.address().port}/items`)).text();
  if (process.argv[2] === "kill") process.kill(process.pid, "SIGTERM");
  else setTimeout(() => process.exit(0), process.argv[2] === "stay" ? 3000 : 20);
});
