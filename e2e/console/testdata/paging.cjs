require("./scene.cjs")(async ({ assert, page, model, network, pair, say, see, open, button, count, until, pause }) => {
  await pair();
  // The list keeps its place, and the pages that have been read, from one pick to the next.
  await button("Show more").click();
  await open(/^small3 /);
  await see("small3", "h1");
  await count(".conversation-list li", 61);
  assert((await page.locator(".conversations").evaluate((list) => list.scrollTop)) > 1000);

  await open("message n0");
  await see("message n399");
  assert((await page.locator(".log > *").count()) <= 50);

  // Scrolling up brings every message once, in order, and each result to its call across the pages.
  await until("the start is reached", async () => {
    await page.locator(".transcript").evaluate((element) => (element.scrollTop = 0));
    return (await page.locator(".bubble").first().textContent()) === "message n0";
  });
  assert.deepEqual(await page.locator(".bubble").allTextContents(), Array.from({ length: 100 }, (_, i) => `message n${4 * i}`));
  await count(".call.pending", 0);

  await page.getByLabel("Search messages").fill("n200");
  await page.locator(".excerpt").first().click();
  await see("message n200", ".found");
  await button("Later messages").click();
  await see("message n299");

  await open("Activity");
  await count(".record", 50);
  await button("Show more").click();
  await count(".record", 100);
  await page.getByLabel("Outcome").selectOption("refused");
  await count(".record", 12);
  await page.getByLabel("Search the records").fill("n110");
  await count(".record", 1);

  // A long reply is parsed in linear work, and reads the same while it streams as when it is stored.
  await open("Chat");
  await open("New conversation");
  await see("What shall we do?");
  let parsed = 0;
  network.spoil("POST /api/markdown", ({ body }) => ((parsed += body.length), "pass"));
  await say("Write a lot");
  const reply = await model.next(), words = "0123456789 ".repeat(200);
  let written = 0;
  for (let i = 0; i < 60; i++) {
    const piece = i < 20 ? `**${words}p${i}**\n\n` : `${i === 20 ? "```\n" : ""}${words}p${i}\n`;
    reply.write(piece);
    written += piece.length;
    await see(`p${i}`, ".draft");
  }
  await page.locator(".transcript").hover();
  await page.mouse.wheel(0, -600);
  const fromEnd = () => page.locator(".transcript").evaluate((e) => e.scrollHeight - e.scrollTop - e.clientHeight);
  await until("it has scrolled", async () => (await fromEnd()) > 300);
  reply.write("p60\n".repeat(20));
  // What has scrolled away may be left unpainted, and so not count as visible.
  await until("the reply has gone on", async () => (await page.locator(".draft").textContent()).includes("p60"));
  await pause(100);
  assert((await fromEnd()) > 300, "the reply took the owner back to its end");
  assert(parsed > 0 && parsed < 7 * written, `${parsed} characters were parsed for ${written}`);
  const text = (selector) => page.locator(selector).evaluate((element) => element.textContent);
  const streamed = await text(".draft");
  reply.end("", ["file_write", { path: "big.txt", content: "a line\n".repeat(50000) }]);
  await see("p59", ".answer");
  assert.equal(await text(".answer .reply"), streamed);

  await model.reply("Written");
  await open("Review the last change");
  await see("+a line");
  const shown = (await text(".listing")).length;
  assert(shown < 2000);
  await page.getByRole("button", { name: "Show more" }).click();
  assert((await text(".listing")).length > shown);
});
