type Line = { price: number };

function priceSlowly(lines: Line[]): number {
  const until = performance.now() + 400;
  while (performance.now() < until);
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
