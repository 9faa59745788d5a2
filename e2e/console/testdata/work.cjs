require("./scene.cjs")(async ({ assert, page, model, baihu, pair, say, see, open, button, confirm, count, read, write, until, downloads, expect }) => {
  baihu("cron", "add", "--every", "2h", "--command", "echo first", "--to", "none");
  await pair();

  // A schedule is edited, with the question that its new command raises, and paused, run and resumed.
  const stored = () => JSON.parse(baihu("cron", "list", "--json"))[0];
  expect(/status of 400/);
  await page.goto("/#/schedules");
  await button("Edit").click();
  await page.getByLabel("Text").fill("touch ran");
  await page.getByLabel("When").fill("every blue moon");
  await button("Save").click();
  await see("blue moon", "dialog .callout");
  await page.getByLabel("When").fill("cron 30 7 1 1 * (Asia/Shanghai)");
  await button("Save").click();
  await page.locator("dialog .approvals:not([aria-disabled]) .primary").click();
  await see("touch ran", ".rows");
  assert.deepEqual([stored().cron, stored().zone], ["30 7 1 1 *", "Asia/Shanghai"]);
  await button("Pause").click();
  await see("paused");
  await button("Run now").click();
  await until("it has run", () => read("ran") === "" && !stored().running);
  await button("Resume").click();
  await button("Pause").waitFor();
  baihu("grants", "add", "bash");

  // A helper in the background shows in its conversation, and can be stopped there.
  await open("Chat");
  await say("Look into it");
  await model.reply("", ["delegate", { task: "Count the stars", background: true }]);
  const both = [await model.next(), await model.next()];
  both.find(({ body }) => body.includes("Look into it")).end("It is on it");
  await see("Count the stars", ".running");

  // Its question is put there too.
  both.find(({ body }) => !body.includes("Look into it")).end("", ["http_request", { method: "POST", url: "https://stars.example/", body: "x" }]);
  await see("through a helper", ".conversation .approval");
  await page.locator(".approvals:not([aria-disabled])").getByText("Refuse").click();
  const helping = await model.next();
  await button("Stop the helper").click();
  await count(".running li", 0);
  await until("its request ends", helping.isAbandoned);
  await open("New conversation");

  // A command's output shows as it comes, also after a reload, and without a credential that it prints in two parts.
  await say("Build it");
  await model.reply("", ["shell", { command: "printf 'step %s sk-test-01234' $((1+1)); sleep .4; echo 56789abcdef end; until [ -e go ]; do sleep .05; done" }]);
  await see("step 2", ".output");
  assert.doesNotMatch(await page.locator(".output").innerText(), /sk-test/);
  await page.reload();
  await see("step 2 [redacted] end", ".output");
  write("go", "");
  await count(".log .output", 0);

  // A job shows with its output until it is stopped.
  await model.reply("", ["shell", { command: "echo serving $((2+2)); sleep 600", background: true }]);
  await model.reply("It runs");
  await see("serving 4", ".running");
  await open("Activity");
  await open("Running");
  await button("Stop the job").click();
  await see("Nothing runs in the background");
  assert.deepEqual(JSON.parse(baihu("jobs", "list", "--json")), []);

  // What baihu says under an answer is there once, and after a reload too.
  await open("Chat");
  await say("Plant");
  await model.reply("", ["shell", { command: "echo 'export A=1' > .envrc; echo '<script>alert(1)</script>' > page.html; echo sk-'test'-0123456789abcdef > key.txt" }]);
  await button("Refuse").click();
  await model.reply("Planted");
  for (let load = 0; load < 2; load++) {
    await see(".envrc", ".ending");
    await count(".notice:has-text('.envrc')", 1);
    await page.reload();
  }

  // What it made can be read and saved, and never runs.
  await open("Review the last change");
  await page.locator("li", { hasText: "page.html" }).getByRole("button", { name: "Open" }).click();
  await see("<script>alert(1)</script>", "dialog");
  await open("Download");
  await until("it is saved", () => downloads().includes(read("page.html")));
  await button("Close").click();
  expect(/status of 403/);
  await page.locator("li", { hasText: "key.txt" }).getByRole("button", { name: "Open" }).click();
  await see("holds one of baihu's credentials");

  await open("Held");
  await see("+export A=1", ".approval");
  assert.equal(read(".envrc"), undefined);
  await button("Restore").click();
  await see(".envrc", "dialog");
  await confirm("Restore");
  await see("Nothing is held");
  assert.equal(read(".envrc"), "export A=1\n");
});
