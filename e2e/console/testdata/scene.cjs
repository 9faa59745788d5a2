// A daemon, a model that the script speaks for, and Chromium.
const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const path = require("node:path");
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const setting = JSON.parse(process.env.SETTING);
const env = Object.fromEntries(setting.env.map((pair) => pair.split(/=(.*)/s, 2)));

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function until(what, done) {
  for (const deadline = Date.now() + setting.patience; !(await done()); await pause(10)) assert(Date.now() < deadline, `gave up waiting until ${what}`);
}

/** Speaks OpenAI's protocol. Each request waits until the script takes it with next(). */
async function startModel() {
  const asked = [];
  const server = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (request.method === "POST" && request.url.endsWith("/chat/completions")) asked.push({ body, response });
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  let calls = 0;
  const model = {
    address: `127.0.0.1:${server.address().port}`,
    async next() {
      await until("the model is asked", () => asked.length > 0);
      const { body, response } = asked.shift();
      response.setHeader("Content-Type", "text/event-stream");
      const send = (delta, finish_reason, usage) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }], usage })}\n\n`);
      return {
        body,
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

module.exports = async function scene(script) {
  let daemon, browser, page;
  try {
    const model = await startModel();
    fs.writeFileSync(path.join(setting.state, "config.toml"), `default_provider = "openai"\ndefault_model = "test-model"\napi_key = "sk-test-0123456789abcdef"
api_url = "http://${model.address}"\ncontext_window = 4000000\ninput_price = 20.0\noutput_price = 80.0\n[network]\nallow_private = ["${model.address}"]\n`, { mode: 0o600 });
    async function startDaemon(port) {
      daemon = spawn(setting.binary, ["daemon", "--port", port], { env, stdio: ["ignore", "pipe", "inherit"] });
      for await (const line of readline.createInterface(daemon.stdout)) return line.replace("listening on ", "");
    }
    const url = await startDaemon("0");
    browser = await chromium.launch({ executablePath: setting.chromium, args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
    const context = await browser.newContext({ baseURL: url, viewport: { width: 1280, height: 800 }, locale: "en-GB" });
    context.setDefaultTimeout(setting.patience);

    const faults = [], expected = [];
    context.on("console", (message) => ["error", "warning"].includes(message.type()) && faults.push(message.text()));
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("dialog", (dialog) => (faults.push(`a dialog: ${dialog.message()}`), dialog.dismiss()));
    context.on("request", (request) => new URL(request.url()).origin === url || faults.push(`a request for ${request.url()}`));
    page = await context.newPage();

    const baihu = (...args) => execFileSync(setting.binary, args, { env, encoding: "utf8" });
    const newCode = () => baihu("pair", "new").match(/\d{6}/)[0];
    const file = (name) => path.join(setting.workspace, name);
    const button = (name) => page.getByRole("button", { name, exact: true });
    await script({
      assert, page, context, model, baihu, newCode, until, pause, button,
      /** Allows an error in the browser's console, which logs each request that fails. */
      expect: (pattern) => expected.push(pattern),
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
        const input = page.getByRole("textbox", { name: "Message" });
        await input.fill(text);
        await button("Send").click();
        await until("the message is sent", async () => (await input.inputValue()) === "" || (await page.getByRole("alert").count()) > 0);
      },
      async crash(meanwhile) {
        daemon.kill("SIGKILL");
        await once(daemon, "exit");
        await meanwhile();
        await startDaemon(new URL(url).port);
      },
    });
    assert.deepEqual(faults.filter((fault) => !expected.some((pattern) => pattern.test(fault))), []);
  } catch (error) {
    console.error(error, "\nThe page says:\n", await page?.evaluate(() => document.body.innerText.slice(0, 3000)).catch(String));
    process.exitCode = 1;
  }
  daemon?.kill("SIGKILL");
  await browser?.close();
  process.exit();
};
