const { CHROMIUM, PORT } = process.env;
const ON_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

module.exports = {
  workers: 1,
  timeout: 300_000,
  use: { baseURL: `http://127.0.0.1:${PORT}`, launchOptions: { executablePath: CHROMIUM, args: [ON_LOOPBACK] } },
  webServer: { command: `node server.cjs ${PORT}`, port: Number(PORT), timeout: 300_000 },
};
