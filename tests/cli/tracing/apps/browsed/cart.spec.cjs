// Each test ends with the click that fails, and waits for nothing.
const { test } = require("@playwright/test");

test("paying", async ({ page }) => {
  await page.goto("/cart.html");
  await page.click("#pay");
});

test("adding", async ({ page }) => {
  await page.goto("/cart.html");
  await page.click("#add");
});
