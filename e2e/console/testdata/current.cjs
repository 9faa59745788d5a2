require("./scene.cjs")(async ({ assert, page, model, box, baihu, pair, picture, say, attach, see, open, button, confirm, count, comeBack, until, expect }) => {
  const gone = (text) => until(`${text} is gone`, async () => !(await page.locator("body").innerText()).includes(text));
  const elsewhere = (text) => page.evaluate((body) =>
    fetch("api/conversations/other/messages", { method: "POST", body, headers: { Authorization: `Bearer ${localStorage.getItem("baihu.token")}` } }), JSON.stringify({ text }));
  await pair();

  // A picture or a document alone gives a title.
  await page.locator("[type=file]").setInputFiles(picture);
  await button("Send").click();
  await model.reply("Seen");
  await see("a.png", ".conversations");
  await open("New conversation");
  await attach("lease.txt");
  await button("Send").click();
  await model.reply("Read");
  await see(/^lease\.txt$/, ".conversations");

  // Renaming and deleting name their conversation.
  await button("Rename").click();
  expect(/status of 400/);
  await page.getByLabel("Title").fill(" ");
  await button("Save").click();
  await see("1 to 80 characters", "dialog");
  await page.getByLabel("Title").fill("The flat");
  await button("Save").click();
  await see("The flat", ".conversations");
  await see("The flat", "h1");
  await button("Delete").click();
  await see("The flat", "dialog");
  await confirm("Delete");
  await see("What shall we do?");
  await gone("The flat");
  assert.doesNotMatch(baihu("conversations"), /The flat/);

  // A note that the model has forgotten can be seen and erased, and then no heading has its text.
  const note = "The safe opens with 4711";
  await say(note);
  await model.reply("", ["memory_store", { key: "safe", content: note }]);
  await model.reply("", ["memory_forget", { key: "safe" }], ["file_read", { path: "../out" }]);
  await model.reply("Forgotten");
  await open("Activity");
  await see(note, "h2");
  await page.locator(".record.refused summary").click();
  await see("leads out of the workspace", ".fold-body");
  assert.doesNotMatch(await page.locator("main").innerText(), /\bF1\b|use a path|`/);
  await open("Manage");
  await page.getByText("Forgotten by the model").click();
  await button("Erase").click();
  await see(note, "dialog");
  await page.goBack();
  await count("dialog", 0);
  await page.goForward();
  await page.getByText("Forgotten by the model").click();
  await button("Erase").click();
  await confirm("Erase");
  await gone(note);
  await open("Activity");
  await see("****", "h2");
  await gone("4711");

  // Lists and searches that are left open keep up.
  await open("Manage");
  await open("Grants");
  await see("No standing approvals");
  baihu("grants", "add", "touch");
  await comeBack();
  await see("run touch");
  await page.goto("/#/changes");
  for (const name of ["first", "second"]) {
    await elsewhere(`Make the ${name} file`);
    await model.reply("", ["file_write", { path: name, content: name === "first" ? "a" : "a\n".repeat(6e5) }]);
    await model.reply("Made");
    await see(`Make the ${name} file`, ".rows");
  }
  await open("Review");
  await see("no diff of a file over 1 MiB");
  await page.goto("/#/chat");
  await page.getByLabel("Search messages").fill("kube");
  await see("No message has those words");
  await elsewhere("Tell me more");
  await model.reply(`${"A line of a long answer.\n\n".repeat(200)}It runs on **Kubernetes**.\n\n${"And more of it.\n\n".repeat(200)}שלום עולם!`);
  await page.locator(".excerpt mark").click();
  await see("Kube", ".found mark");
  assert(await page.locator(".found mark").evaluate((mark) => mark.getBoundingClientRect().top > 0 && mark.getBoundingClientRect().bottom < innerHeight));

  // Right-to-left text starts at the right.
  await box.fill("שלום");
  for (const element of [box, page.getByText("שלום עולם!")]) assert.equal(await element.evaluate((e) => getComputedStyle(e).direction), "rtl");

  // A search of the notes says when it has stopped short.
  for (let i = 0; i < 51; i++) baihu("memory", "add", `Kubernetes fact ${i}`);
  await open("Manage");
  await page.getByLabel("Search the notes").fill("kube");
  await see("These are the best 50");

  // On a phone, Back closes the list, also after a pick from it.
  await page.setViewportSize({ width: 375, height: 740 });
  await page.goto("/#/chat/other");
  await button("Conversations").click();
  await see("a.png", ".conversations");
  await page.goBack();
  await box.waitFor();
  assert.match(page.url(), /other$/);
  await button("Conversations").click();
  await open("a.png");
  await see("Seen", ".answer");
  await page.goBack();
  await see("Tell me more", ".log");

  // A conversation that another client deletes does not stay on the screen.
  await see("Make the first file", "h1");
  baihu("conversations", "delete", "other");
  await comeBack();
  await see("What shall we do?");
});
