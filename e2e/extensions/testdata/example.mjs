// Runs one of the official SDK's example servers on loopback: node example.mjs NODE_MODULES NAME [FLAGS]
// Its demonstration provider refuses every refresh, so that is filled in here, with tokens that work once.
import { randomUUID } from "node:crypto";
import { Server } from "node:net";

const sdk = `${process.argv[2]}/@modelcontextprotocol/sdk/dist/esm`;
const { DemoInMemoryAuthProvider } = await import(`${sdk}/examples/server/demoInMemoryOAuthProvider.js`);
const { InvalidGrantError } = await import(`${sdk}/server/auth/errors.js`);

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ready) {
  return listen.call(this, port === 3000 ? process.env.MCP_PORT : port, "127.0.0.1", ready);
};

const provider = DemoInMemoryAuthProvider.prototype;
const exchange = provider.exchangeAuthorizationCode;
const renewable = new Map();

function issue(tokens, grant) {
  const [access, refresh] = [randomUUID(), randomUUID()];
  tokens.set(access, { ...grant, token: access });
  renewable.set(refresh, grant);
  console.log(`issued ${access} ${refresh}`);
  // A client renews a token that has so little time left.
  return { access_token: access, refresh_token: refresh, token_type: "bearer", expires_in: Number(process.env.TOKEN_SECONDS) };
}

provider.exchangeAuthorizationCode = async function (...given) {
  return issue(this.tokens, this.tokens.get((await exchange.apply(this, given)).access_token));
};

provider.exchangeRefreshToken = async function (_client, refresh, _scopes, resource) {
  const grant = renewable.get(refresh);
  if (!renewable.delete(refresh) || !this.validateResource(resource)) throw new InvalidGrantError("used up");
  return issue(this.tokens, grant);
};

process.on("SIGUSR2", () => {
  renewable.clear();
  console.log("revoked");
});

await import(`${sdk}/examples/server/${process.argv[3]}.js`);
