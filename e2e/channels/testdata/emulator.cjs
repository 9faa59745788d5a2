// Starts telegram-test-api, prints its address, and chats with the bot that connects.
const assert = require("node:assert");
const { setTimeout: sleep } = require("node:timers/promises");
const TelegramServer = require("telegram-test-api");

const [token, owner] = process.argv.slice(2);

async function main() {
  const server = new TelegramServer({ host: "127.0.0.1", storeTimeout: 600 });
  server.config.port = 0;
  await server.start();
  const address = `127.0.0.1:${server.server.address().port}`;
  server.config.apiURL = `http://${address}`;
  console.log(address);
  const client = server.getClient(token, { userId: Number(owner), chatId: Number(owner) });

  async function sent(text) {
    for (const deadline = Date.now() + 90_000; Date.now() < deadline; await sleep(10)) {
      const found = server.storage.botMessages.find((update) => update.message.text.includes(text));
      if (found) return found.message;
    }
    assert.fail(`${text} is not in ${JSON.stringify(server.storage.botMessages)}`);
  }

  await client.sendMessage(client.makeMessage("**hello**"));
  assert.equal((await sent("echo: <b>hello</b>")).chat_id, owner);
  await client.sendCommand(client.makeCommand("/start"));
  await sent("/stop");
  await client.sendMessage(client.makeMessage("write"));
  const [yes] = (await sent("Approval needed")).reply_markup.inline_keyboard[0];
  await client.sendCallback(client.makeCallbackQuery(yes.callback_data));
  await sent("result: wrote");
  await sent("Allowed once");
}

main().then(() => process.exit(0), (error) => { console.error(error); process.exit(1); });
