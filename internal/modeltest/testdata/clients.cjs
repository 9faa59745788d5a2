// Drives the official clients against the scripted server. Each prompt names the reply it wants.
const assert = require("node:assert/strict");
const load = require("node:module").createRequire(process.argv[2] + "/");
const { OpenAI } = load("openai");
const { Anthropic } = load("@anthropic-ai/sdk");
const [url, key] = process.argv.slice(3);
const model = "test-model";
const user = (content) => ({ role: "user", content });
const schema = { type: "object", properties: {} };
const inputs = [{ command: "echo 白虎 and some more" }, {}];

async function checkErrors(sdk, ask) {
  await assert.rejects(ask("calls", { apiKey: "wrong" }), sdk.AuthenticationError);
  await assert.rejects(ask("calls", { model: "imagined" }), sdk.NotFoundError);
  await assert.rejects(ask(""), sdk.BadRequestError);
  await assert.rejects(ask("limit"), (e) => e instanceof sdk.RateLimitError && e.headers.get("retry-after") === "7");
  await assert.rejects(ask("error"), /Overloaded/);
  await assert.rejects(ask("cut"), /finish_reason|ended without/);
}

async function openai() {
  const client = (apiKey = key) => new OpenAI({ baseURL: url + "/v1", apiKey, maxRetries: 0 });
  const tools = [{ type: "function", function: { name: "shell", parameters: schema } }];
  const ask = (text, o = {}) =>
    client(o.apiKey).chat.completions
      .stream({ model: o.model ?? model, tools, messages: [user(text)], stream_options: { include_usage: true } })
      .finalChatCompletion();
  const whole = (...messages) => client().chat.completions.create({ model, tools, messages });
  for (const { choices: [{ message, finish_reason }], usage } of [await ask("calls"), await whole(user("calls"))]) {
    assert.deepEqual([message.content, finish_reason, usage.prompt_tokens, usage.completion_tokens], ["Let me look at that.", "tool_calls", 30, 5]);
    assert.deepEqual(message.tool_calls.map((c) => JSON.parse(c.function.arguments)), inputs);
    const results = message.tool_calls.map((c) => ({ role: "tool", tool_call_id: c.id, content: "done" }));
    assert.equal((await whole(user("calls"), message, ...results)).choices[0].message.content, "Done.");
  }
  assert.equal((await ask("length")).choices[0].finish_reason, "length");
  assert.equal((await client().models.list()).data[0].id, model);
  await checkErrors(OpenAI, ask);
}

async function responses() {
  const client = (apiKey = key) => new OpenAI({ baseURL: url + "/v1", apiKey, maxRetries: 0 });
  const common = { store: false, include: ["reasoning.encrypted_content"], tools: [{ type: "function", name: "shell", parameters: schema, strict: false }] };
  const ask = async (text, o = {}) => {
    const response = await client(o.apiKey).responses.stream({ ...common, model: o.model ?? model, input: [user(text)] }).finalResponse();
    assert.notEqual(response.status, "in_progress", "ended without a status");
    return response;
  };
  const whole = (...input) => client().responses.create({ ...common, model, input });
  for (const { output, status, usage } of [await ask("calls"), await whole(user("calls"))]) {
    assert.deepEqual(
      [output[0].type, output[1].content[0].text, status, usage.input_tokens, usage.input_tokens_details.cached_tokens, usage.output_tokens],
      ["reasoning", "Let me look at that.", "completed", 30, 20, 5],
    );
    assert.deepEqual(output.slice(2).map((c) => JSON.parse(c.arguments)), inputs);
    const results = output.slice(2).map((c) => ({ type: "function_call_output", call_id: c.call_id, output: "done" }));
    assert.equal((await whole(user("calls"), ...output, ...results)).output_text, "Done.");
    await assert.rejects(whole(user("calls"), { ...output[0], encrypted_content: null }, ...output.slice(1), ...results), OpenAI.BadRequestError);
  }
  let streamed = "";
  await client().responses.stream({ model, input: "calls" }).on("response.output_text.delta", (e) => (streamed = e.snapshot)).done();
  assert.equal(streamed, "Let me look at that.");
  assert.equal((await ask("length")).incomplete_details.reason, "max_output_tokens");
  await checkErrors(OpenAI, ask);
}

async function anthropic() {
  const client = (apiKey = key) => new Anthropic({ baseURL: url, apiKey, authToken: null, maxRetries: 0 });
  const common = { max_tokens: 100, tools: [{ name: "shell", input_schema: schema }] };
  const ask = (text, o = {}) => client(o.apiKey).messages.stream({ ...common, model: o.model ?? model, messages: [user(text)] }).finalMessage();
  const whole = (...messages) => client().messages.create({ ...common, model, messages });
  for (const { content, stop_reason, usage } of [await ask("calls"), await whole(user("calls"))]) {
    assert.deepEqual(
      [content[0].thinking, content[1].text, stop_reason, usage.cache_read_input_tokens, usage.output_tokens],
      ["A thought that comes in pieces.", "Let me look at that.", "tool_use", 20, 5],
    );
    assert.deepEqual(content.slice(2).map((c) => c.input), inputs);
    const results = content.slice(2).map((c) => ({ type: "tool_result", tool_use_id: c.id, content: "done" }));
    assert.equal((await whole(user("calls"), { role: "assistant", content }, user(results))).content[0].text, "Done.");
  }
  assert.equal((await ask("length")).stop_reason, "max_tokens");
  await checkErrors(Anthropic, ask);
}

openai().then(responses).then(anthropic).then(() => console.log("accepted"));
