const crypto = require("node:crypto");

require("./scene.cjs")(async ({ assert, page, context, model, network, pair, say, open, button, until }) => {
  await pair();
  const tools = await context.newCDPSession(page);
  // The test's profile is a private one, in which nothing is installed.
  const { installabilityErrors } = await tools.send("Page.getInstallabilityErrors");
  assert.deepEqual(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito"), []);
  assert.equal((await tools.send("Page.getAppManifest")).manifest.startUrl, `${network.url}/`);

  // The model's server stands in for the push service, which the browser cannot reach.
  await context.grantPermissions(["notifications"]);
  await page.evaluate((endpoint) => {
    PushManager.prototype.subscribe = async ({ applicationServerKey }) => ((window.subscribedWith = applicationServerKey), { endpoint });
  }, `http://${model.address}/push`);
  let registration;
  tools.on("ServiceWorker.workerRegistrationUpdated", ({ registrations }) => (registration ??= registrations[0]));
  await tools.send("ServiceWorker.enable");
  await open("Approvals");
  await Promise.all([page.waitForResponse((response) => response.url().endsWith("/api/push") && response.ok()), button("Notify me of questions").click()]);
  const shown = () => page.evaluate(async () => (await (await navigator.serviceWorker.getRegistration("console/")).getNotifications()).map(({ title }) => title));

  await open("Chat");
  await say("Ask");
  await model.reply("", ["shell", { command: "touch a" }]);
  await until("the push comes", () => model.others.some(({ url }) => url === "/push"));
  const { headers, body } = model.others.find(({ url }) => url === "/push"), [, signed, signature, key] = headers.authorization.match(/^vapid t=(.*)\.(.*), k=(.*)$/);
  assert.equal(key, await page.evaluate(() => window.subscribedWith));
  const publicKey = await crypto.subtle.importKey("raw", Buffer.from(key, "base64url"), { name: "ECDSA", namedCurve: "P-256" }, false, ["verify"]);
  assert(await crypto.subtle.verify({ name: "ECDSA", hash: "SHA-256" }, publicKey, Buffer.from(signature, "base64url"), Buffer.from(signed)));
  assert.equal(JSON.parse(Buffer.from(signed.split(".")[1], "base64url")).aud, `http://${model.address}`);
  assert(body === "" && headers.ttl > 0);

  assert.deepEqual(await shown(), []);
  await tools.send("ServiceWorker.deliverPushMessage", { origin: network.url, registrationId: registration.registrationId, data: "" });
  await until("it shows", async () => (await shown()).length === 1);
  await button("Refuse").click();
  await until("it goes with its question", async () => (await shown()).length === 0);

  // A tab that is not looked at needs no push service.
  await page.evaluate(() => (document.hasFocus = () => false));
  await model.reply("", ["shell", { command: "touch b" }]);
  await until("it shows", async () => (await shown()).length === 1);
});
