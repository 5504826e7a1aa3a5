// A real server and one browser for the tests of a file, and the console opened in it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, after, before } from "node:test";
import type { Browser, Locator, Page } from "playwright-core";
import { launchBrowser, openPage } from "../../tests/web/browser.js";
import { ROOT, Server, buildModule, until } from "../../tests/web/server.js";

/** Would add an element, run a script and turn the text around, if it were taken as more than text. */
export const HOSTILE = `<img src=x onerror="document.title='run'"><b id=forged>\u202e</b>`;
export const HOSTILE_SHOWN = HOSTILE.replace("\u202e", "\\u{202e}");

/** With CONSOLE_FROM_DISK set these replace the built-in ones, so a change needs no new binary. */
const FILES = Object.entries({
  "**/console/console.js": "console/bundle/console.js",
  "**/console/console.css": "console/console.css",
  "**/sdk/worldkeep.js": "sdk/typescript/bundle/worldkeep.js",
});

export class Stage {
  server!: Server;
  private browser!: Browser;
  private made = 0;
  private readonly modules = new Map<string, Promise<string>>();

  constructor(flags: () => string[] = () => []) {
    before(async () => {
      [this.server, this.browser] = await Promise.all([Server.start(...flags()), launchBrowser()]);
    });
    after(() => Promise.all([this.browser?.close(), this.server?.dispose()]));
  }

  async send(method: string, path: string, body?: unknown) {
    const headers = { Authorization: `Bearer ${this.server.token}` };
    const url = this.server.addresses.http + path;
    const answer = await (await fetch(url, { method, headers, body: JSON.stringify(body) })).text();
    assert.equal(JSON.parse(answer).error, undefined);
    return JSON.parse(answer);
  }

  /** A new world, and a way to call its reducers. */
  async publish(module: string) {
    const world = `${module}-${++this.made}`;
    if (module === "bank") {
      await this.server.command("publish", world, "--example", module);
    } else {
      if (!this.modules.has(module)) this.modules.set(module, buildModule(module));
      await this.server.command("publish", world, await this.modules.get(module)!);
    }
    const call = (reducer: string, ...args: unknown[]) =>
      this.send("POST", `/v1/worlds/${world}/call/${reducer}`, args);
    return { world, call };
  }

  /** Opens `#/WORLD/VIEW`. The test fails if the page throws, or breaks its security policy. */
  async open(test: TestContext, route: string, token = this.server.token): Promise<Page> {
    const { page, errors } = await openPage(this.browser, "about:blank");
    test.after(async () => {
      const isForged = (await page.locator("#forged, img[src=x]").count()) > 0;
      await page.close();
      const isNetwork = (error: string) => /^(Failed to load resource|WebSocket conn)/.test(error);
      assert.deepEqual([errors.filter((error) => !isNetwork(error)), isForged], [[], false]);
    });
    if (process.env.CONSOLE_FROM_DISK) {
      for (const [url, file] of FILES)
        await page.route(url, (it) => it.fulfill({ path: join(ROOT, file) }));
    }
    await page.goto(`${this.server.addresses.http}/console/${token && `#token=${token}`}`);
    if (route) {
      await page.getByRole("navigation").waitFor();
      await page.evaluate((route) => (location.hash = route), route);
      const [, world, view] = route.split("/");
      const isOpen = async () =>
        (await page.title()).toLowerCase().startsWith(`${view} · ${world} `);
      await until("the view is open", isOpen);
    }
    return page;
  }
}

/** Waits until some text is within `place`. */
export async function shows(place: Locator | Page, wanted: string | RegExp): Promise<void> {
  const locator = "goto" in place ? place.locator("body") : place;
  let text = "";
  const isThere = async () => {
    text = (await locator.allTextContents()).join("\n");
    return typeof wanted === "string" ? text.includes(wanted) : wanted.test(text);
  };
  await until(`${wanted} shows`, isThere, 30_000).catch(() =>
    assert.fail(`no ${wanted} in: ${text}`),
  );
}

/** The cells of a result. */
export function cells(page: Page): Promise<string[][]> {
  return page
    .locator(".rows tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) => [...row.children].slice(0, -1).map((cell) => cell.textContent!)),
    );
}

/** How many of a canvas's pixels have the full colour of a dot or a line. */
export function brightPixels(canvas: Locator): Promise<number> {
  return canvas.evaluate((canvas: HTMLCanvasElement) => {
    const { data } = canvas.getContext("2d")!.getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) {
      const rgb = [data[at]!, data[at + 1]!, data[at + 2]!];
      if (Math.max(...rgb) > 200 && Math.max(...rgb) - Math.min(...rgb) > 90) count++;
    }
    return count;
  });
}
