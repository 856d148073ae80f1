import assert from "node:assert/strict";
import { after } from "node:test";

import { serve } from "../../demo/server.js";
import { launchChromium } from "../support/chromium.js";

const browser = await launchChromium();
after(() => browser.close());

/** The URL of a server that ends with the test. */
export async function served(test, folder, headers = {}) {
  const server = await serve(folder, { headers });
  test.after(server.close);
  return server.url;
}

/** A page that ends with the test, and fails it if an error goes uncaught. */
export async function visit(test, url) {
  const page = await browser.newPage();
  const uncaught = [];
  page.on("pageerror", (error) => uncaught.push(error));
  page.setDefaultTimeout(120_000);
  test.after(async () => {
    await page.close();
    assert.deepEqual(uncaught, []);
  });
  await page.goto(url);
  return page;
}
