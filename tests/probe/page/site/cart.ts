type Line = { price: number };

function priceSlowly(lines: Line[]): number {
  const until = performance.now() + 400;
  let turns = 0;
  while (turns++ % 100_000 || performance.now() < until);
  return lines.length;
}

function firstPrice(lines: Line[]): number {
  return lines[0].price;
}

function checkOut(): void {
  priceSlowly([]);
  firstPrice([]);
}

document.body.addEventListener("click", checkOut);
