// Answers as `replayed` in test_pages.py does, behind the Node probe's `Pages`.
const http = require("node:http");
const { Pages } = require("../../../probe/tabmate_probe/node/pages/pages.cjs");

new Pages({ page_relay: process.argv[2], page_notice: process.argv[3] });
let goOn;
const server = http.createServer(async (request, response) => {
  if (request.url === "/go") return goOn(), response.end();
  const { setHeader } = response; // as Next.js does
  response.setHeader = (...header) => (response.headersSent ? response : setHeader.apply(response, header));
  const { status, headers, pieces } = JSON.parse(request.headers["x-replay"]);
  const isFresh = headers.ETag && request.headers["if-none-match"] === headers.ETag;
  response.writeHead(isFresh || request.headers["if-modified-since"] ? 304 : status, headers);
  for (const piece of pieces) {
    if (piece === null) await new Promise((resolve) => (goOn = resolve));
    else response.write(piece, "latin1");
  }
  response.end();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
