const axe = require("axe-core");

require("./scene.cjs")(async ({ assert, page, model, network, isFirefox, baihu, pair, say, see, open, button, write, until, expect }) => {
  const violations = [], folder = process.env.BAIHU_TEST_SCREENSHOTS;
  if (folder) expect(/blocked an inline style/); // Playwright adds one for a screenshot.
  const sizes = { desktop: { width: 1280, height: 800 }, phone: { width: 375, height: 740 } };
  async function inspect(view, widths = ["phone", "desktop"]) {
    if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
    for (const width of widths) {
      await page.setViewportSize(sizes[width]);
      for (const colorScheme of isFirefox ? ["light"] : ["dark", "light"]) { // Firefox takes no other from Playwright.
        await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
        const name = `${view}-${width}-${colorScheme}`;
        const found = await page.evaluate(async () => [
          ...(await axe.run({ preload: false, resultTypes: ["violations"] })).violations.map(({ id, impact, nodes }) => `${impact}: ${id} at ${nodes.map((node) => node.target)}`),
          ...[...document.querySelectorAll("html, main, .transcript")].filter((e) => e.scrollWidth > e.clientWidth).map((e) => `${e.tagName} scrolls sideways`),
          ...[...document.querySelectorAll("button:not(.skip), .button, summary, select, input:not([type=checkbox]), nav a")].filter((e) => {
            const { width, height } = e.getBoundingClientRect();
            return innerWidth < 400 && width > 0 && Math.min(width, height) < 43.9;
          }).map((e) => `${e.outerHTML.slice(0, 80)} is too small for a finger`),
        ]);
        violations.push(...found.map((text) => `${name}: ${text}`));
        if (folder) await page.screenshot({ path: `${folder}/${isFirefox ? "firefox-" : ""}${name}.png` });
      }
    }
  }

  await page.goto("/");
  expect(/status of 403/);
  await page.getByLabel("Pairing code").fill("000000");
  await see("That code is wrong");
  await inspect("pair");
  await pair();
  await inspect("new");
  await open("Approvals");
  await see("Nothing is waiting");
  await inspect("empty");

  write("backup.sh", "#!/bin/sh\nset -e\ntarget=/mnt/backup\nrsync -a photos $target\necho done\n");
  baihu("memory", "add", "Backups go to the NAS in the hall, and are kept for 30 days.", "--key", "backups");
  baihu("memory", "add", "Prefers short answers, with metric units.");
  baihu("cron", "add", "--cron", "0 7 * * mon-fri", "--task", "Brief me on my day", "--to", "none");
  baihu("cron", "add", "--every", "6h", "--command", "grep -c ERROR backup.log", "--to", "none");
  for (const [question, answer, ...calls] of [
    ["Plan a week of dinners for two", "Here is a plan."],
    ["Sort the receipts by month", "They are sorted.", ["shell", { command: "mkdir receipts" }], ["file_read", { path: "../receipts.txt" }]],
  ]) {
    await open("Chat");
    await see("What shall we do?");
    await say(question);
    if (calls.length > 0) {
      await model.reply("", ...calls);
      await button("Always").click();
    }
    await model.reply(answer);
    await see(answer, ".answer");
  }
  await open("New conversation");
  await see("What shall we do?");
  await say("Why is the photo backup so slow? Fix it if you can.");
  await model.reply("", ["file_read", { path: "backup.sh" }]);
  await model.reply("", ["file_write", { path: "backup.sh", content: '#!/bin/sh\nset -e\ntarget=/mnt/backup\nrsync -a --exclude .thumbnails photos "$target"\necho done\n' }]);
  await model.reply(`It copied the **thumbnail cache** every night. I have left that out in \`backup.sh\`:

\`\`\`sh
rsync -a --exclude .thumbnails photos "$target"
\`\`\`

| Folder | Files | Size |
| --- | ---: | ---: |
| Originals | 8,214 | 41.3 GB |
| Thumbnails | 96,530 | 2.1 GB |

The cache is rebuilt when it is needed, so nothing is lost. See [rsync's manual](https://example.com/rsync) for more filters.`);
  await see("Review the last change");
  await inspect("chat");

  await page.locator("[type=file]").setInputFiles({ name: "last night.log", mimeType: "text/plain", buffer: Buffer.alloc(5300, "a") });
  await say("Good. Try it, and clear the old copies away.");
  await model.reply("## Next steps\n\n- [x] Fix the script\n- [ ] Try it\n\n> It may take a while.\n\n1. Run it\n2. Check the log",
    ["shell", { command: "cp --archive --update photos backup" }], ["shell", { command: "rm -r backup/photos/.thumbnails" }]);
  await page.locator(".approvals:not([aria-disabled]) .approval").waitFor();
  await page.locator(".call summary", { hasText: "file_write" }).click();
  await page.locator(".transcript").evaluate((element) => (element.scrollTop = 200));
  await inspect("call");
  await page.locator(".transcript").evaluate((element) => (element.scrollTop = element.scrollHeight));
  await inspect("asking");
  await page.setViewportSize(sizes.phone);
  await button("Conversations").click();
  await inspect("conversations", ["phone"]);

  await open("Approvals");
  await page.locator(".page .approvals:not([aria-disabled]) .approval").waitFor();
  await inspect("approvals");
  await open("Activity");
  await page.locator(".record.refused summary").click();
  await see("path changed");
  await inspect("timeline");
  for (const [link, text, view] of [
    ["Changes", "Review", "changes"], ["Review", "+rsync", "diff"], ["Overview", "Daily cost", "overview"],
    ["Manage", "metric units", "memory"], ["Schedules", "Brief me", "schedules"], ["Grants", "mkdir", "grants"], ["Clients", "this browser", "clients"],
  ]) {
    await open(link);
    await see(text, "main");
    await page.mouse.move(0, 0);
    await inspect(view);
  }
  await open("Overview");
  await page.getByRole("group", { name: "One bar for each day" }).press("ArrowLeft");
  await see(/^\d+ \w+: \$0\.\d\d$/);
  await page.locator("main").evaluate((main) => (main.scrollTop = main.scrollHeight));
  await inspect("plot", ["phone"]);
  await button("Switch the theme").click();
  assert.equal(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme), "dark");
  await button("Switch the theme").click();
  await page.goto("/#/clients");
  await page.reload();
  await button("Revoke").click();
  await inspect("dialog");
  await button("Cancel").click();

  baihu("grants", "add", "bash");
  await open("Approvals");
  await button("Refuse").click();
  await model.reply("", ["shell", { command: "echo 'export NAS=hall' > .envrc" }]);
  await see(".envrc", ".approval");
  await page.locator(".approvals:not([aria-disabled])").waitFor();
  await button("Refuse").click();
  await model.reply("", ["shell", { command: "echo Watching photos; sleep 600", background: true }], ["memory_forget", { key: "backups" }]);
  (await model.next()).fail("no such model");
  await open("Chat");
  await open("Why is the photo backup");
  await see("Watching photos", ".running pre");
  await inspect("failed");
  await say("שוב, בבקשה!");
  await model.reply("- ניסיון שני עם `rsync`.\n- זה ייקח זמן.", ["shell", { command: "seq 3; sleep 600" }]);
  await see("3", ".log .output");
  await page.locator("[type=file]").setInputFiles({ name: "tonight.log", mimeType: "text/plain", buffer: Buffer.from("a") });
  const mend = network.spoil("POST .*/messages", () => new Promise(() => {}));
  await say("Here is the log");
  await inspect("working");
  expect(/status of 404/);
  await button("Stop").click();
  mend();
  await see("Not sent");
  await see("Stopped.");
  await inspect("returned");
  await until("it still shows the end", () => page.locator(".transcript").evaluate((e) => e.scrollHeight - e.scrollTop - e.clientHeight < 40));
  await button("Rename").click();
  await inspect("rename");
  for (const [address, text, view] of [["running", "Watching photos", "running"], ["held", "NAS=hall", "held"]]) {
    await page.goto(`/#/${address}`);
    await see(text, "main");
    await inspect(view);
  }
  await page.goto("/#/schedules");
  await button("Edit").first().click();
  await inspect("schedule");
  await page.keyboard.press("Escape");
  await open("Manage");
  await page.getByText("Forgotten by the model").click();
  await inspect("forgotten");
  await page.goto("/#/changes");
  await page.locator("li", { hasText: "Why is the photo backup" }).getByRole("link", { name: "Review" }).click();
  await button("Open").click();
  await see("rsync", "dialog");
  await inspect("file");
  assert.deepEqual(violations, []);
});
