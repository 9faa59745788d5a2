// Drives `baihu mcp serve` with the official TypeScript client, and prints what each call gave.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

(async () => {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.argv[2], args: ["mcp", "serve"], env: process.env }));
  console.log((await client.listTools()).tools.map((tool) => tool.name).sort().join(" "));
  for (const [name, args] of [
    ["file_write", { path: "note", content: "hello" }],
    ["shell", { command: "cat note" }],
    ["file_read", { path: "../config.toml" }],
    ["shell", { command: "touch x" }],
    ["shell", {}],
  ]) {
    const result = await client.callTool({ name, arguments: args });
    console.log(result.isError ? "error:" : "ok:", result.content[0].text);
  }
  await client.close();
})();
