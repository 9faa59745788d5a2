require("./scene.cjs")(async ({ assert, page, context, model, network, box, baihu, pair, say, attach, see, open, button, count, read, expect, until }) => {
  expect(/Failed to load resource/);
  const chips = () => page.locator(".box .chip .name").allTextContents();
  const wantBox = (text, ...files) => until(`the box has ${text}`, async () => (await box.inputValue()) === text && String(await chips()) === String(files));
  const lastAsked = (body) => JSON.parse(body).messages.at(-1).content;
  await pair();

  // The response to Send is lost, and the page is loaded again.
  let mend = network.spoil("POST .*/messages", ({ forward, cut }) => forward().then(cut));
  const deafen = network.spoil("GET /api/poll", ({ cut }) => cut());
  await say("Once only");
  await model.reply("Heard once");
  await see("tried again by itself");
  mend(), deafen();
  await page.reload();
  await see("Heard once", ".answer");
  await count(".turns > *", 0);
  await button("Send").click();
  await say("Next");
  const running = await model.next();
  assert.match(lastAsked(running.body), /Next/);

  // Stop gives back what waits, in order and with its files, also after another view and a reload.
  running.write("Busy");
  await see("Busy", ".draft");
  for (const name of ["one", "two"]) {
    await attach(`${name}.txt`);
    await say(name);
  }
  await until("both wait", async () => (await page.locator(".turns .notice", { hasText: "Waiting" }).count()) === 2);
  await attach("typing.txt");
  await box.fill("typing");
  await open("Overview");
  await page.reload();
  await page.goBack();
  await wantBox("typing", "typing.txt");
  await button("Stop").click();
  await wantBox("one\n\ntwo\n\ntyping", "one.txt", "two.txt", "typing.txt");
  await see("Not sent", ".composer");
  await button("Send").click();
  assert.match(lastAsked(await model.reply("All three")), /one\n\ntwo\n\ntyping/);
  for (const name of ["one.txt", "two.txt", "typing.txt"]) assert.equal(read(`attachments/${name}`), name);
  await see("All three", ".answer");

  // A message that began while another view was open does not come back when it is stopped.
  await say("First");
  const first = await model.next();
  await open("Overview");
  await open("Chat");
  await attach("late.txt");
  await say("Second");
  await see("Waiting", ".turns");
  await open("Overview");
  first.end("Answered");
  assert.match(lastAsked((await model.next()).body), /Second/);
  await open("Chat");
  await see("Working");
  await button("Stop").click();
  await count(".stop:not([hidden])", 0);
  await wantBox("");
  assert.doesNotMatch(await page.locator(".log").innerText(), /no answer was given|is not to be done/);

  // A message during a turn steers it. The turn is still shown as running, also after a reload, and then as done.
  await say("Book Paris");
  const booking = await model.next();
  await say("Sorry, Rome");
  await see("Waiting", ".turns");
  booking.end("", ["file_write", { path: "paris", content: "" }]);
  const steered = await model.next();
  assert.match(lastAsked(steered.body), /Rome/);
  await page.reload();
  await see("Sorry, Rome", ".log");
  await see("Working");
  steered.end("Rome it is");
  await count(".turns > *, .stop:not([hidden])", 0);
  assert.equal(read("paris"), undefined);

  // What a proxy refuses, or the conversation does not take, comes back with the reason.
  mend = network.spoil("POST .*/messages", ({ response }) => response.writeHead(413).end());
  await attach("big.txt");
  await say("Too large");
  await wantBox("Too large", "big.txt");
  await see("status 413", ".composer");
  mend();
  baihu("config", "set", "context_window", "4000");
  await say("long ".repeat(9000));
  await see("the message is about", ".composer");
  await wantBox("long ".repeat(9000), "big.txt");
  baihu("config", "set", "context_window", "4000000");
  await button("Remove big.txt").click();
  await box.fill("");

  // Keys go to the new conversation from the very click, and an upload neither holds the box nor moves the address.
  await page.evaluate(() => {
    [...document.links].find((link) => link.textContent === "New conversation").click();
    document.execCommand("insertText", false, "At once");
  });
  await see("What shall we do?");
  await wantBox("At once");
  let release;
  mend = network.spoil("POST .*/messages", () => new Promise((resolve) => (release = () => resolve("pass"))));
  await attach("slow.txt");
  await button("Send").click();
  await page.locator(".turns progress").waitFor();
  await wantBox("");
  await open("Overview");
  await until("the upload is held", () => release);
  mend(), release();
  await model.reply("Uploaded");
  await see("Supervised");
  assert.match(page.url(), /#\/overview$/);
  await open("Chat");
  await see("Uploaded", ".answer");
  await wantBox("");

  // A message that was taken back cannot arrive late. Its conversation never began, and a new tab still finds it.
  await open("New conversation");
  let late;
  mend = network.spoil("POST .*/messages", ({ request, body }) => new Promise(() => (late = { request, body })));
  await attach("never.txt");
  await say("Never mind");
  await until("the upload is held", () => late);
  await button("Stop").click();
  await wantBox("Never mind", "never.txt");
  mend();
  const { authorization, "idempotency-key": key } = late.request.headers;
  assert.equal((await fetch(network.url + late.request.url, { method: "POST", body: late.body, headers: { authorization, "idempotency-key": key } })).status, 422);
  const tab = await context.newPage();
  await tab.goto("/");
  await tab.getByRole("link", { name: "Never mind not sent" }).click();
  await tab.getByRole("button", { name: "Send" }).click();
  await model.reply("After all");
  assert.equal(read("attachments/never.txt"), "never.txt");
  await wantBox("");
  assert.equal(model.waiting(), 0);
});
