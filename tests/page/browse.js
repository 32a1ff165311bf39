// Tests the page of `show -html` in Chromium, by keyboard, in light and dark.
// usage: node tests/page/browse.js ENGINE [FOLDER_FOR_SCREENSHOTS]

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const [engine, screenshots] = process.argv.slice(2);
/** Chromium would otherwise call its makers. */
const OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

/**
 * @param {string} folder
 * @returns {string} The page's address.
 */
function writePage(folder) {
  /** @param {string[]} words */
  const run = (...words) => execFileSync(path.resolve(engine), words, { cwd: folder, maxBuffer: 1 << 28 });
  for (const name of ["main.tf", "app"]) fs.cpSync(new URL(name, import.meta.url), path.join(folder, name), { recursive: true });
  run("init");
  run("apply", "-auto-approve", "-digest", "-concise");
  run("plan", "-var=edition=2", "-out=saved", "-digest", "-concise");
  const page = run("show", "-html", "saved");
  assert(!page.includes("walnut"), "the page holds a secret");
  fs.writeFileSync(path.join(folder, "plan.html"), page);
  return pathToFileURL(path.join(folder, "plan.html")).href;
}

/**
 * @param {Page} page
 * @param {number} count
 */
async function expectMatches(page, count) {
  assert.equal(await page.textContent("#status"), `${count} of 10000 changes`);
}

/**
 * Presses Tab until the focus is on such an element.
 * @param {Page} page
 * @param {string} selector
 */
async function tabTo(page, selector) {
  for (let presses = 0; presses < 150; presses++) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((wanted) => document.activeElement?.matches(wanted), selector)) return;
  }
  assert.fail(`Tab does not reach ${selector}`);
}

/** @param {Page} page */
async function searchesAndFilters(page) {
  await page.keyboard.press("/");
  await page.keyboard.type("host[7994]");
  await expectMatches(page, 1);
  assert.match(await page.innerText("#changes"), /~ edition = 1 -> "?2/);
  assert.equal(await page.innerText("#groups button"), "1 of 7995 diffs");
  await tabTo(page, "button[type=reset]");
  await page.keyboard.press("Enter");
  await expectMatches(page, 10000);

  await page.keyboard.press("/");
  await tabTo(page, "#action");
  await page.keyboard.press("ArrowDown");
  await expectMatches(page, 1);
  await page.keyboard.press("ArrowDown");
  await expectMatches(page, 3);
  await tabTo(page, "#module");
  await page.keyboard.press("End");
  await expectMatches(page, 1);
  await tabTo(page, "#type");
  await page.keyboard.press("End");
  assert.match(await page.innerText("#changes"), /module\.app\.terraform_data\.subnet must be replaced/);
  await tabTo(page, "button[type=reset]");
  await page.keyboard.press("Enter");
}

/** @param {Page} page */
async function reachesEveryDiff(page) {
  await page.keyboard.press("/");
  await page.keyboard.type("doc-");
  await tabTo(page, "#groups .more");
  await page.keyboard.press("Enter");
  assert.equal(await page.locator("#groups article").count(), 200);
  await page.keyboard.press("Enter");
  assert.match(await page.innerText("#changes"), /"doc-100-1" -> "doc-100-2"/);
  await page.keyboard.press("/");
  await page.keyboard.press("Control+A");
  await page.keyboard.type("host-");
  await page.focus("#every-title");
  await tabTo(page, "#changes summary");
  await page.keyboard.press("Enter");
  await page.getByText("will be updated in-place").last().waitFor();
}

/** @param {Page} page */
async function showsCauses(page) {
  const lefts = [];
  for (const name of ["var.edition", "terraform_data.network", "terraform_data.subnet", "terraform_data.database"]) {
    lefts.push((await page.locator("svg text").getByText(name, { exact: true }).boundingBox())?.x ?? 0);
  }
  assert.deepEqual(lefts, [...new Set(lefts)].sort((a, b) => a - b));
  await page.keyboard.press("/");
  await tabTo(page, "[data-search='terraform_data.database']");
  await page.keyboard.press("Enter");
  await expectMatches(page, 1);
  assert.match(await page.innerText("#changes"), /cause: var\.edition has changed/);
}

/** @param {Page} page */
async function keepsTextAsText(page) {
  await page.fill("#search", "onerror");
  assert.match(await page.innerText("#changes"), /<b id=loose>2<\/b>/);
  assert.equal(await page.locator("#loose, img").count(), 0);
  assert.match(await page.title(), /^Plan: 3 to add, 9996 to change, 4 to destroy/);
}

/**
 * The least contrast, as WCAG defines it, of any text in the digest, and whether the page is dark.
 * @param {Page} page
 */
function colours(page) {
  return page.evaluate(() => {
    /** @param {string} colour */
    const luminance = (colour) => {
      const linear = (colour.match(/[\d.]+/g) ?? []).map((part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4);
      return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05;
    };
    const behind = luminance(getComputedStyle(document.querySelector(".card") ?? document.body).backgroundColor);
    const ratios = [...document.querySelectorAll("#groups span, h1")].map((text) => luminance(getComputedStyle(text).color) / behind);
    return { isDark: behind < 0.5, contrast: Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio))) };
  });
}

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 * @param {"light" | "dark"} colorScheme
 */
async function browse(browser, url, colorScheme) {
  const page = await browser.newPage({ colorScheme, viewport: { width: 1280, height: 900 } });
  /** @type {string[]} */
  const faults = [];
  page.on("request", (request) => request.url() !== url && faults.push(`loads ${request.url()}`));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  await page.goto(url);
  await expectMatches(page, 10000);
  // It stays quick because it draws a screenful, however many changes there are.
  assert((await page.locator("*").count()) < 2000);
  const { isDark, contrast } = await colours(page);
  assert(isDark === (colorScheme === "dark") && contrast >= 4.5, `${colorScheme} has a contrast of ${contrast}`);
  if (screenshots) await page.screenshot({ path: path.join(screenshots, `${colorScheme}.png`) });
  if (colorScheme === "light") {
    for (const step of [searchesAndFilters, reachesEveryDiff, showsCauses, keepsTextAsText]) await step(page);
  }
  await page.keyboard.press("Tab");
  await tabTo(page, "#theme");
  await page.keyboard.press("Space");
  assert.equal((await colours(page)).isDark, !isDark);
  assert.deepEqual(faults, []);
}

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "page-"));
const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: OFFLINE });
try {
  const url = writePage(folder);
  await browse(browser, url, "light");
  await browse(browser, url, "dark");
  const withoutScripts = await browser.newPage({ javaScriptEnabled: false });
  await withoutScripts.goto(url);
  assert.match(await withoutScripts.innerText("#plain"), /terraform_data\.spare\[0\] will be destroyed/);
  console.log("The page works.");
} finally {
  await browser.close();
  fs.rmSync(folder, { recursive: true });
}
