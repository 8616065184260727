function spin(ms) {
  const until = performance.now() + ms;
  while (performance.now() < until);
}

async function getJson(path) {
  const response = await fetch(path);
  return response.json();
}

const acts = {
  async loop() {
    for (let id = 1; id <= 6; id++) await getJson(`/api/items/${id}?token=hunter2`);
  },
  freeze() {
    spin(700);
  },
  fail() {
    throw new RangeError(`No order for ${document.querySelector("#name").value} in ${location.href}`);
  },
  reject() {
    fetch("/api/items/1").then((response) => response.missing.length);
  },
  async parse() {
    JSON.parse(await (await fetch("/next")).text());
  },
  cancel() {
    const controller = new AbortController();
    fetch("/api/items/1", { signal: controller.signal });
    controller.abort();
  },
  xhr() {
    const request = new XMLHttpRequest();
    request.open("POST", `/api/items/${encodeURIComponent(document.querySelector("#name").value)}`);
    request.send("a secret body");
  },
  leave() {
    location.href = "/next";
    throw new TypeError("On the way out");
  },
};

for (const [name, act] of Object.entries(acts)) document.getElementById(name).onclick = act;
