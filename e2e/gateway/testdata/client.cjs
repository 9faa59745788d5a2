const assert = require("node:assert/strict");
const OpenAI = require("openai");

const client = new OpenAI();
const user = (content) => ({ role: "user", content });
const create = (messages, more) => client.chat.completions.create({ model: "baihu", messages, ...more });
const ask = async (...messages) => (await create(messages)).choices[0].message;
const stored = async () => (await client.get("/../api/conversations")).conversations.length;
const pixel = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

(async () => {
  assert.deepEqual((await client.models.list()).data.map((model) => model.id), ["baihu"]);
  assert.equal((await client.models.retrieve("baihu")).object, "model");

  const history = [{ role: "system", content: "Be brief." }, user("one")];
  history.push(await ask(...history), user("two"));
  assert.equal(history[2].content, "echo: one");
  assert.equal((await ask(...history)).content, "echo: two");
  assert.equal(await stored(), 1, "a second message continues the conversation");
  const regenerated = await ask(...history);
  assert.equal(await stored(), 2, "regenerating branches");

  history.push(regenerated, user("run echo 你好"));
  const stream = client.chat.completions.stream({ model: "any", messages: history, stream_options: { include_usage: true } });
  const { choices: [choice], usage } = await stream.finalChatCompletion();
  assert.match(choice.message.content, /^result: 你好/);
  assert.equal(choice.finish_reason, "stop");
  assert.ok(usage.total_tokens > 0);
  await ask(...history, choice.message, user("three"));
  assert.equal(await stored(), 2, "a streamed answer is continued too");

  await ask(user([{ type: "text", text: "picture" }, { type: "image_url", image_url: { url: pixel } }]));

  for await (const chunk of await create([user("half")], { stream: true })) {
    assert.equal(chunk.choices[0].delta.role, "assistant");
    break;
  }

  await assert.rejects(new OpenAI({ apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
  await assert.rejects(client.models.retrieve("other"), OpenAI.NotFoundError);
  await assert.rejects(ask(), OpenAI.BadRequestError);
  for (const stream of [false, true]) {
    await assert.rejects(create([user("fail")], { stream }), { status: 502, code: "model_error", message: /no good/ });
  }
})();
