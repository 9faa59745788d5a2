require("./scene.cjs")(async ({ assert, page, model, baihu, pair, picture, say, see, open, button, count, read, write, until, expect }) => {
  write("plan.txt", "one\ntwo\n");
  baihu("memory", "add", "The cat is called Miso");
  baihu("cron", "add", "--every", "2h", "--reminder", "Stretch", "--to", "none");
  await pair();

  // The keyboard alone sends a message, with a document and an image.
  await page.locator("[type=file]").setInputFiles([{ name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("白虎") }, picture]);
  await page.keyboard.type("Edit the plan");
  await page.keyboard.press("Enter");
  const asked = await model.reply("", ["file_write", { path: "plan.txt", content: "one\nthree\n" }], ["shell", { command: "touch made.txt" }]);
  assert.match(asked, /data:image\/png;base64/);
  await count(".log .chip", 2);
  assert.deepEqual((await page.locator(".log .chip .name").allInnerTexts()).map(read), ["白虎", picture.buffer.toString()]);
  await until("the image shows", () => page.locator(".question img").evaluate((image) => image.naturalWidth === 512));

  // The question is in the conversation, and in the list of all.
  await see("touch made.txt", ".approval");
  await until("the title counts it", async () => (await page.title()).startsWith("(1)"));
  await open("Approvals");
  await see(/Why baihu asks: .*touch/, ".approval");
  assert.equal(read("made.txt"), undefined);
  await button("Always").click();
  await see("Nothing is waiting for you");
  await open("Chat");

  // A reload in mid-stream loses neither the reply, nor a waiting message, nor what is being typed.
  const reply = await model.next();
  reply.write("It is **done**.\n\n| File | Lines |\n|-|-|\n| plan.txt | 2 |\n\n```sh\ncat pl");
  await see("cat pl", ".draft pre");
  await say("And then?");
  await page.getByRole("textbox", { name: "Message" }).fill("half a thought");
  await page.reload();
  await see("done", ".draft strong");
  await see("And then?", ".turns");
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "half a thought");
  reply.write("an.txt\n```\n");
  await see("cat plan.txt", ".draft pre");
  reply.end("The end.");
  await see("The end.", ".answer");
  await count(".reply table", 1);

  (await model.next()).write("Thinking aloud");
  await see("Thinking aloud");
  await button("Stop").click();
  await see("Stopped.");
  await count(".bubble", 2);

  await page.locator(".call summary", { hasText: "file_write" }).click();
  await see("three", ".call[open]");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("aloud");
  await see("aloud", ".excerpt mark");

  await open("Review the last change");
  await see("-two", ".removed");
  await see("+three", ".added");
  await button("Undo this turn").click();
  await see("restored");
  assert.deepEqual([read("plan.txt"), read("made.txt")], ["one\ntwo\n", undefined]);
  await open("Timeline");
  await page.getByLabel("Outcome").selectOption("approved");
  await until("only approved records show", async () => (await page.locator(".record").count()) === (await page.locator(".record.approved").count()));
  await see("touch made.txt", ".record");

  await open("Overview");
  await see("Supervised");
  await see(/of \$5\.00/);

  await open("Manage");
  for (const [tab, text, verb, listing, nothing] of [
    ["Memory", "Miso", "Erase", "memory", "Nothing is remembered"],
    ["Schedules", "Stretch", "Remove", "cron", "Nothing is scheduled"],
    ["Grants", "touch", "Revoke", "grants", "No standing approvals"],
  ]) {
    await open(tab);
    await see(text, ".rows");
    await button(verb).click();
    await page.keyboard.press("Escape");
    assert(baihu(listing, "list").includes(text));
    await button(verb).click();
    await page.getByRole("dialog").getByRole("button", { name: verb }).click();
    await see(nothing);
    assert(!baihu(listing, "list").includes(text));
  }

  expect(/status of 401/);
  await open("Clients");
  await see("this browser");
  await button("Revoke").click();
  await page.getByRole("dialog").getByRole("button", { name: "Revoke" }).click();
  await see("access was revoked");
  assert.equal(await page.evaluate(() => localStorage.getItem("baihu.token")), null);
  assert.deepEqual(JSON.parse(baihu("pair", "list", "--json")), []);
});
