import { call } from "./api.js";
import { h, href } from "./dom.js";

/** @type {Map<string, string>} */
const known = new Map();
/** @type {[name: string, shown: Text][]} */
let wanted = [];

/** @param {Conversation} conversation */
export function learnTitle({ name, title }) {
  known.set(name, title || name);
}

/** A conversation's title. Its name stands in until one request has fetched all that the page lacks. @param {string} name */
export function titleOf(name) {
  const shown = new Text(known.get(name) ?? name);
  if (!known.has(name) && wanted.push([name, shown]) === 1) queueMicrotask(fetchWanted);
  return shown;
}

async function fetchWanted() {
  const batch = wanted;
  wanted = [];
  const query = new URLSearchParams([...new Set(batch.map(([name]) => name))].map((name) => ["name", name]));
  const { conversations } = await call("GET", `api/conversations?${query}`).catch(() => ({ conversations: [] }));
  conversations.forEach(learnTitle);
  for (const [name, shown] of batch) shown.data = known.get(name) ?? name;
}

/** @param {string} name */
export const conversationLink = (name) => h("a", { href: href(["chat", name]) }, titleOf(name));
