// A daemon, a model that the script speaks for, and a browser that reaches the daemon through a proxy.
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const readline = require("node:readline");
const { chromium, firefox } = require("playwright-core");

const setting = JSON.parse(process.env.SETTING);
const env = Object.fromEntries(setting.env.map((pair) => pair.split(/=(.*)/s, 2)));

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function until(what, done) {
  for (const deadline = Date.now() + setting.patience; !(await done()); await pause(10)) assert(Date.now() < deadline, `gave up waiting until ${what}`);
}

/** Speaks OpenAI's protocol. Each request waits until the script takes it with next(). */
async function startModel() {
  const asked = [], others = [];
  const server = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (request.method === "POST" && request.url.endsWith("/chat/completions")) asked.push({ body, response });
    else (others.push({ url: request.url, headers: request.headers, body }), response.writeHead(404).end());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  let calls = 0;
  const model = {
    address: `127.0.0.1:${server.address().port}`,
    others,
    waiting: () => asked.length,
    async next() {
      await until("the model is asked", () => asked.length > 0);
      const { body, response } = asked.shift();
      response.setHeader("Content-Type", "text/event-stream");
      const send = (delta, finish_reason, usage) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
      return {
        body,
        isAbandoned: () => response.destroyed,
        write: (content) => send({ content }),
        fail: (message) => response.writeHead(400).end(JSON.stringify({ error: { message } })),
        end(content, ...tools) {
          const tool_calls = tools.map(([name, args], index) => ({ index, id: `call${++calls}`, type: "function", function: { name, arguments: JSON.stringify(args) } }));
          send({ content, tool_calls }, tools.length ? "tool_calls" : "stop", { prompt_tokens: 2400, completion_tokens: 180, cost: 0.062 });
          response.end("data: [DONE]\n\n");
        },
      };
    },
    /** Answers with text and calls, each a tool's name and arguments, and returns what was asked. */
    async reply(...answer) {
      const reply = await model.next();
      reply.end(...answer);
      return reply.body;
    },
  };
  return model;
}

/** Stands for the network. A trouble is a function that may take a request over, and says so. */
async function startProxy(port) {
  const troubles = new Set(), sockets = new Set();
  let isDown = false;
  const server = http.createServer(async (request, response) => {
    const cut = () => request.socket.destroy(), body = await request.toArray().then(Buffer.concat, cut);
    if (isDown || !Buffer.isBuffer(body)) return cut();
    /** Resolves when the gateway has answered. */
    const forward = () => new Promise((resolve) => {
      const onward = http.request({ host: "127.0.0.1", port, method: request.method, path: request.url, headers: request.headers, agent: false }, resolve);
      response.on("close", () => onward.destroy());
      onward.on("error", cut).end(body);
    });
    for (const trouble of troubles) if (await trouble({ request, response, body, forward, cut })) return;
    const answer = await forward(), whole = setting.buffered && (await answer.toArray().catch(cut));
    response.writeHead(answer.statusCode, answer.headers);
    if (Array.isArray(whole)) response.end(Buffer.concat(whole));
    else answer.on("error", cut).pipe(response);
  });
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Handles the requests that match, such as "POST .*messages", until the returned function is called. */
    spoil(pattern, handle) {
      const trouble = async (exchange) => new RegExp(`^${pattern}`).test(`${exchange.request.method} ${exchange.request.url}`) && (await handle(exchange)) !== "pass";
      troubles.add(trouble);
      return () => troubles.delete(trouble);
    },
    down: () => ((isDown = true), sockets.forEach((socket) => socket.destroy())),
    up: () => (isDown = false),
  };
}

const isFirefox = setting.browser.includes("firefox");

/** Neither can reach anything but this machine. Firefox is driven over WebDriver BiDi. */
const launch = () => isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: setting.browser, downloadsPath: setting.downloads, firefoxUserPrefs: { "browser.download.folderList": 2, "browser.download.dir": setting.downloads, "network.dns.disabled": true, "ui.primaryPointerCapabilities": 6, "ui.prefersReducedMotion": 1 } })
  : chromium.launch({ executablePath: setting.browser, downloadsPath: setting.downloads, args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });

module.exports = async function scene(script) {
  let daemon, browser, page;
  process.on("exit", () => daemon?.kill("SIGKILL"));
  try {
    const model = await startModel();
    fs.writeFileSync(path.join(setting.state, "config.toml"), `default_provider = "openai"\ndefault_model = "test-model"\napi_key = "sk-test-0123456789abcdef"
api_url = "http://${model.address}"\ncontext_window = 4000000\ninput_price = 20.0\noutput_price = 80.0\n[network]\nallow_private = ["${model.address}"]\n`, { mode: 0o600 });
    async function startDaemon(port) {
      daemon = spawn(setting.binary, ["daemon", "--port", port], { env, stdio: ["ignore", "pipe", "inherit"] });
      for await (const line of readline.createInterface(daemon.stdout)) return line.replace("listening on ", "");
    }
    const { port } = new URL(await startDaemon("0")), network = await startProxy(port), { url } = network;
    browser = await launch();
    const context = await browser.newContext({ baseURL: url, viewport: { width: 1280, height: 800 }, locale: "en-GB" });
    context.setDefaultTimeout(setting.patience);

    const faults = [], expected = [];
    context.on("console", (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()));
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("dialog", (dialog) => (dialog.type() === "beforeunload" ? dialog.accept() : (faults.push(`a dialog: ${dialog.message()}`), dialog.dismiss())));
    context.on("request", (request) => new URL(request.url()).origin === url || faults.push(`a request for ${request.url()}`));
    page = await context.newPage();

    const baihu = (...args) => execFileSync(setting.binary, args, { env, encoding: "utf8" });
    const newCode = () => baihu("pair", "new").match(/\d{6}/)[0];
    const file = (name) => path.join(setting.workspace, name);
    const button = (name) => page.getByRole("button", { name, exact: true });
    const box = page.getByRole("textbox", { name: "Message" });
    await script({
      assert, page, context, model, network, isFirefox, box, baihu, newCode, until, pause, button,
      /** Allows an error in the browser's console, which logs each request that fails. */
      expect: (pattern) => expected.push(pattern),
      configure: (more) => fs.appendFileSync(path.join(setting.state, "config.toml"), more),
      read: (name) => (fs.existsSync(file(name)) ? fs.readFileSync(file(name), "utf8") : undefined),
      write: (name, content) => fs.writeFileSync(file(name), content),
      see: (text, within = "body") => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
      count: (selector, wanted) => until(`there are ${wanted} of ${selector}`, async () => (await page.locator(selector).count()) === wanted),
      open: (name) => page.getByRole("link", { name }).first().click(),
      async pair() {
        await page.goto("/");
        await page.getByLabel("Pairing code").pressSequentially(newCode());
        await page.getByText("What shall we do?").waitFor();
      },
      async say(text) {
        await box.fill(text);
        await button("Send").click();
      },
      /** Each file holds its own name. */
      attach: (...names) => page.locator("[type=file]").setInputFiles(names.map((name) => ({ name, mimeType: "text/plain", buffer: Buffer.from(name) }))),
      picture: { name: "a.png", mimeType: "image/png", buffer: fs.readFileSync("../../internal/console/web/icon.png") },
      downloads: () => fs.readdirSync(setting.downloads).map((name) => fs.readFileSync(path.join(setting.downloads, name), "utf8")),
      confirm: (name) => page.getByRole("dialog").getByRole("button", { name }).click(),
      /** Nothing tells the page of a change from the terminal, but the owner comes back to it. */
      comeBack: () => page.evaluate(() => dispatchEvent(new Event("focus"))),
      async crash(meanwhile) {
        daemon.kill("SIGKILL");
        await once(daemon, "exit");
        await meanwhile();
        await startDaemon(port);
      },
    });
    assert.deepEqual(faults.filter((fault) => !expected.some((pattern) => pattern.test(fault))), []);
  } catch (error) {
    console.error(error, "\nThe page says:\n", await page?.evaluate(() => document.body.innerText.slice(-1500)).catch(String));
    process.exitCode = 1;
  }
  await browser?.close();
  process.exit();
};
