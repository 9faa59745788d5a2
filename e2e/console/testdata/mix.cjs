// Mixes sends, stops, reloads, changes of view and network faults. In the end each message is in its
// conversation once, or is back in the box once, and has its file with it.
require("./scene.cjs")(async ({ assert, page, model, network, box, pair, attach, see, button, count, read, expect, until, pause }) => {
  expect(/Failed to load resource/);
  let seed = Number(process.env.BAIHU_TEST_SEED ?? 1);
  const random = (bound) => Math.floor(((seed = (seed * 1664525 + 1013904223) % 2 ** 32) / 2 ** 32) * bound);
  const visit = (address) => page.evaluate((hash) => (location.hash = hash), address);
  const inChat = async () => (await visit("#/chat/mix"), box.waitFor());
  await pair();
  await inChat();

  const sent = [], withFile = new Set(), asked = [];
  let mend = () => {};
  const calm = () => (mend(), network.up());
  const spoil = (handle) => (calm(), (mend = network.spoil("POST .*/(messages|stop|settle)", handle)));
  async function answer() {
    while (model.waiting() > 0) {
      const reply = await model.next();
      asked.push(JSON.parse(reply.body).messages.at(-1).content);
      reply.end("Answered", ...(random(3) ? [] : [["file_list", { path: "." }]]));
    }
  }
  async function send() {
    const name = `<m${sent.length}>`;
    sent.push(name);
    await inChat();
    if (random(2)) (withFile.add(name), await attach(`${name.slice(1, -1)}.txt`));
    // In one step, since something may come back to the box at any moment.
    await box.evaluate((input, text) => {
      input.value += text;
      input.dispatchEvent(new Event("input"));
      document.querySelector("[aria-label=Send]").click();
    }, name);
  }
  const steps = [
    send, send, send, send, send, answer, answer, calm, calm,
    () => page.evaluate(() => document.querySelector(".stop:not([hidden])")?.click()),
    () => page.evaluate(() => document.querySelector(".stop:not([hidden])")?.click()),
    async () => (network.up(), await pause(100), page.reload()),
    () => visit(["#/overview", "#/timeline", "#/chat"][random(3)]),
    () => network.down(),
    () => spoil(({ forward, cut }) => forward().then(cut)),
    () => spoil(({ cut }) => cut()),
    () => spoil(() => pause(300).then(() => "pass")),
  ];
  for (let step = 0; step < 70; step++) {
    await steps[random(steps.length)]();
    await pause(random(60));
  }
  // The last is stopped while it waits, so that something always has to come back.
  calm();
  await inChat();
  await until("all is settled", async () => (await answer(), (await page.locator(".turns > *, .stop:not([hidden]), .offline p").count()) === 0));
  await send();
  const running = await model.next();
  asked.push(JSON.parse(running.body).messages.at(-1).content);
  network.down();
  await send();
  await send();
  await button("Stop").click();
  network.up();
  await see("Not sent");
  running.end("Answered");
  await count(".turns > *", 0);

  await page.reload();
  await see("Answered");
  const { messages } = await page.evaluate(async () =>
    (await fetch("api/conversations/mix/messages?limit=500", { headers: { Authorization: `Bearer ${localStorage.getItem("baihu.token")}` } })).json());
  const namesIn = (text) => text.match(/<m\d+>/g) ?? [], questions = messages.filter(({ role }) => role === "user");
  const ran = questions.flatMap(({ text }) => namesIn(text)), back = namesIn(await box.inputValue()), chips = await page.locator(".box .chip .name").allTextContents();
  assert.deepEqual([...ran, ...back].sort(), [...sent].sort());
  assert.deepEqual(back, sent.slice(-2));
  const heard = asked.flatMap(namesIn);
  assert.equal(new Set(heard).size, heard.length, `the model was asked ${heard}`);
  for (const name of withFile) {
    const file = `${name.slice(1, -1)}.txt`, message = questions.find(({ text }) => text.includes(name));
    assert(message ? message.text.includes(file) && read(`attachments/${file}`) === file : chips.includes(file), `${file} is not with its message`);
  }
});
