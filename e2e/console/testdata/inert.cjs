require("./scene.cjs")(async ({ assert, page, context, model, baihu, pair, say, see, open, button, write, expect }) => {
  // The same machine under another name is another origin, and the browser is told that it does not exist.
  const remote = "http://localhost:1/x.png";
  const hostile = `<script>alert(1)</script> <img src=${remote} onerror=alert(2)> <a href="javascript:alert(3)">a</a>
[click](javascript:alert(4)) [click](jav&#x61;script:alert(5)) <javascript:alert(6)> ![picture](${remote}) [data](data:text/html,x)`;
  const name = "<img src=x onerror=alert(7)><script>[a](javascript:alert(8))\u202Etxt.js";
  async function wantInert(text) {
    await see(text, "main");
    assert.equal(await page.locator("main :is(script, img, iframe, [onerror], [src])").count(), 0);
    for (const address of await page.locator("a").evaluateAll((links) => links.map((link) => link.href))) assert.match(address, /^http:/);
    assert(!(await page.locator("main :is(code, .target, .name)").allTextContents()).join().includes("\u202E"));
  }
  write("hostile.txt", hostile);
  baihu("memory", "add", hostile);
  baihu("cron", "add", "--every", "2h", "--reminder", hostile, "--to", "none");
  await pair();

  await page.locator("[type=file]").setInputFiles({ name, mimeType: "text/html", buffer: Buffer.from(hostile) });
  await wantInert("<img src=x");
  await say(hostile);
  const reply = await model.next();
  reply.write(`Look: ${hostile}`);
  await see("picture", ".draft a");
  await wantInert("Look: <script>alert(1)</script>");
  reply.end("", ["file_read", { path: "hostile.txt" }], ["file_write", { path: name, content: hostile }], ["shell", { command: "touch '<script>\u202E'" }]);
  await see("touch '<script>‹\\u202e›'", ".approval");
  await button("Refuse").click();
  await model.reply("Finished");
  await see("Finished", ".answer");
  for (const summary of await page.locator(".call summary").all()) await summary.click();
  await see("onerror=alert(2)", ".call:has-text('file_read') .listing");
  await wantInert("click (javascript:alert(4))");

  await open("Review the last change");
  await wantInert("<img src=x onerror=alert(7)>");
  await open("Timeline");
  await wantInert("<img src=x onerror=alert(7)>");
  await open("Manage");
  await wantInert("<script>alert(1)</script>");
  await open("Schedules");
  await see("reminder");
  await wantInert("<script>alert(1)</script>");

  // The policy would stop a mistake in the page's own code too.
  const spare = await context.newPage();
  const policy = (await spare.goto("/")).headers()["content-security-policy"];
  for (const part of ["default-src 'none';", "script-src 'self';", "img-src 'self' blob:;", "frame-ancestors 'none';"]) assert(policy.includes(part), part);
  const refusal = /TrustedHTML|Sink type mismatch|require-trusted-types-for/;
  expect(refusal);
  await assert.rejects(spare.evaluate(() => (document.body.innerHTML = "<b>")), refusal);
});
