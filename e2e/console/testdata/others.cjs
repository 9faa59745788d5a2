require("./scene.cjs")(async ({ assert, page, model, baihu, configure, pair, picture, say, see, button, until, write }) => {
  await pair();

  // A turn that has only filed mail has changed something.
  await page.goto("/#/chat/large");
  await see("Review the last change (1 mail or calendar change)");
  await page.goto("/#/timeline");
  await see("1 mail or calendar change", ".timeline");

  await page.goto("/#/memory");
  await see("For telegram 222", ".rows");

  // A picture that a tool gave can be seen, and a brief is read line by line.
  write("shot.png", picture.buffer);
  await page.goto("/#/chat");
  await say("Look");
  await model.reply("", ["file_read", { path: "shot.png" }]);
  await model.reply("", ["delegate", { task: "First\nSecond", reader: true }]);
  assert.equal(await page.locator(".approval code").innerText(), "First‹\\n›\nSecond");
  await page.locator("summary", { hasText: "file_read" }).click();
  await until("the picture shows", () => page.locator(".call img").evaluate((image) => image.naturalWidth === 512));

  // With no chat, a reminder shows wherever the owner is, and is kept after it has been dismissed.
  baihu("cron", "add", "--at", "in 1s", "--reminder", "Stir the <b>soup</b>");
  await until("it has fired", () => baihu("cron", "runs").includes("Stir"));
  await page.reload();
  await see("Stir the <b>soup</b>", ".reminders");
  await button("Dismiss").click();
  await page.locator(".reminders:empty").waitFor({ state: "attached" });
  await page.goto("/#/schedules");
  await page.reload();
  await see("Stir the <b>soup</b>", ".rows");
  assert.equal(await page.locator(".reminders").innerText(), "");

  // A task that waits for mail has no next time, and its search can be edited. No mail server has to answer for that.
  configure(`[mail.home]\naddress = "me@example.org"\npassword = "decoy-password"\nimap = "imap://${model.address}"\nsmtp = "smtp://${model.address}"\n`);
  baihu("cron", "add", "--on-mail", "from:bob", "--task", "Tell me", "--to", "none");
  await page.goto("/#/schedules");
  await see("on mail from:bob", ".rows");
  assert.doesNotMatch(await page.locator(".rows").first().innerText(), /Next/);
  await button("Edit").click();
  await page.getByLabel("When").fill("on mail from:eve (urgent)");
  await button("Save").click();
  await see("on mail from:eve (urgent)", ".rows");
});
