require("./scene.cjs")(async ({ assert, page, context, model, network, baihu, newCode, pair, say, see, open, button, count, read, write, crash, expect, until }) => {
  expect(/Failed to load resource/);
  await pair();

  // The daemon dies in mid-reply. The half reply goes, and a message that could not be sent goes by itself.
  await say("First");
  (await model.next()).write("A false start");
  await see("A false start");
  await crash(async () => {
    await see("connection to baihu is lost");
    await count(".working", 0);
    await say("Second");
    await see("cannot be reached");
  });
  await model.reply("A whole answer");
  await see("A whole answer", ".answer");
  await count(".offline p, .draft", 0);
  (await model.next()).fail("no such model");
  await see("no such model", ".ending");
  assert.deepEqual(await page.locator(".bubble").allTextContents(), ["First", "Second"]);

  // The error outlasts a reload and later messages, and only the last can be tried again.
  await page.reload();
  await see("no such model", ".ending");
  await button("Retry").click();
  const again = await model.next();
  assert.equal(JSON.parse(again.body).messages.at(-1).content.match(/Second/g).length, 1);
  again.end("", ["file_list", { path: "." }]);
  (await model.next()).end("");
  (await model.next()).end("");
  await count(".ending .callout", 2);
  await button("Retry").click();
  assert.match(JSON.parse(await model.reply("Done at last")).messages.at(-1).content, /Continue\./);
  await see("Done at last", ".answer");
  await count(".retry", 0);
  await see("no such model", ".ending");

  // A conversation that is opened while the daemon is down comes by itself.
  await open("Overview");
  await crash(async () => {
    await open("Chat");
    await see("cannot be reached", ".transcript");
  });
  await see("Done at last", ".answer");
  await count(".transcript .list-foot .callout", 0);

  // Undo asks before it overwrites a later edit, and can itself be taken back.
  await say("Write");
  await model.reply("", ["file_write", { path: "a.txt", content: "the turn's" }]);
  await model.reply("Written");
  await open("Review the last change");
  write("a.txt", "the owner's");
  await button("Undo this turn").click();
  await see("a.txt", "dialog");
  assert.equal(read("a.txt"), "the owner's");
  await button("Overwrite them").click();
  await see("1 path restored");
  assert.equal(read("a.txt"), undefined);
  await open("Changes");
  await page.locator("li", { hasText: "An undo" }).getByRole("link", { name: "Review" }).click();
  await button("Take this undo back").click();
  await until("the edit is back", () => read("a.txt") === "the owner's");

  // More tabs than the browser has connections all work, and all hear of a question.
  await open("Chat");
  const tabs = [];
  for (let i = 0; i < 7; i++) {
    tabs.push(await context.newPage());
    await tabs[i].goto("/#/approvals");
    await tabs[i].getByText("Nothing is waiting").waitFor();
  }
  await say("Ask");
  await model.reply("", ["shell", { command: "touch b" }]);
  for (const tab of [page, ...tabs]) await tab.locator(".approval").waitFor();
  for (const tab of tabs) await tab.close();

  // Questions that cannot be read are asked for again, and the page says so meanwhile.
  await open("Approvals");
  const mend = network.spoil("GET /api/approvals", ({ response }) => response.writeHead(502).end());
  await page.reload();
  await see("could not be read");
  await button("Try again").waitFor();
  mend();
  await see("touch b", ".approval");
  await count(".callout", 0);

  // Revoking from the terminal ends a page whose stream is open.
  await page.reload();
  await see("touch b", ".approval");
  baihu("pair", "revoke", JSON.parse(baihu("pair", "list", "--json"))[0].id);
  await see("access was revoked");

  const code = newCode(), input = page.getByLabel("Pairing code");
  for (let i = 0; i < 5; i++) {
    await input.fill(code === "000000" ? "111111" : "000000");
    await until("the field is cleared", async () => (await input.inputValue()) === "");
    await see("That code is wrong");
  }
  await input.fill(code);
  await see(/Try again in \d:\d\d/);
  assert(await input.isDisabled());
});
