// Each test ends with the click that fails, and waits for nothing.
const { test } = require("@playwright/test");

test("paying", async ({ page }) => {
  // A test's mocks may catch the page's reports too.
  await page.route("**/*", (route) => (route.request().method() === "POST" ? route.fulfill() : route.continue()));
  await page.goto("/cart.html");
  await page.click("#pay");
});

test("adding", async ({ page }) => {
  await page.goto("/cart.html");
  await page.click("#add");
});
