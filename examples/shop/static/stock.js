const rows = [...document.querySelectorAll("tr[data-lot]")];

async function getJson(path) {
  const response = await fetch(path);
  return response.json();
}

// A loop of requests: `/api/lots` has them all.
async function countBags() {
  for (const row of rows) {
    row.querySelector(".bags").textContent = await getJson(`/api/lots/${row.dataset.lot}`);
  }
}

// A slow click: it tries a great many orders, where sorting would give the best.
function smoothestOrder(lots) {
  const order = lots.map((_, index) => index);
  let [best, least] = [order, Infinity];
  for (let attempt = 0; attempt < 50_000; attempt++) {
    let steps = 0;
    for (let at = 1; at < order.length; at++) {
      const other = at + Math.floor(Math.random() * (order.length - at));
      [order[at], order[other]] = [order[other], order[at]];
      steps += Math.abs(lots[order[at]].dataset.cents - lots[order[at - 1]].dataset.cents);
    }
    if (steps < least) [best, least] = [[...order], steps];
  }
  return best;
}

function planRoast() {
  const order = smoothestOrder(rows);
  order.forEach((index, turn) => (rows[index].querySelector(".turn").textContent = turn + 1));
}

// A script error: the rows have no origin.
function printLabels() {
  const labels = rows.map((row) => `Lot ${row.dataset.lot}, ${row.dataset.origin.toUpperCase()}`);
  alert(labels.join("\n"));
}

document.getElementById("count").addEventListener("click", countBags);
document.getElementById("plan").addEventListener("click", planRoast);
document.getElementById("labels").addEventListener("click", printLabels);
