import { call } from "./api.js";
import { h, href } from "./dom.js";
import { emit, whenStale } from "./live.js";

/** A conversation that does not exist has null. @type {Map<string, string | null>} */
const known = new Map();
let fetching = false;

/** What the list of conversations shows, which stands in until a title is known. @type {Conversation[]} */
let listed = [];

/** @param {Conversation[]} conversations */
export const setListed = (conversations) => void (listed = conversations);

/** @param {HTMLElement} element */
function draw(element) {
  const { conversation = "", otherwise } = element.dataset;
  const title = known.has(conversation) ? known.get(conversation) : listed.find(({ name }) => name === conversation)?.title;
  const text = title === undefined ? "…" : title || otherwise || (title === null ? "A deleted conversation" : "Untitled");
  if (element.textContent !== text) element.textContent = text;
}

/** A conversation's title, which stays up to date. One request fetches all that the page lacks. @param {string} name */
export function titleOf(name, otherwise = "") {
  const element = h("bdi", { "data-conversation": name, "data-otherwise": otherwise });
  draw(element);
  if (!known.has(name) && !fetching) {
    fetching = true;
    setTimeout(() => ((fetching = false), refreshTitles().catch(() => {})));
  }
  return element;
}

// An address has room for this many names.
const namesAtOnce = 20;

async function refreshTitles() {
  const shown = () => /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-conversation]")]);
  const names = [...new Set(shown().map(({ dataset }) => dataset.conversation ?? ""))];
  for (const name of known.keys()) if (!names.includes(name)) known.delete(name);
  while (names.length > 0) {
    const batch = names.splice(0, namesAtOnce);
    /** @type {Conversation[]} */
    const found = (await call("GET", `api/conversations?${new URLSearchParams(batch.map((name) => ["name", name]))}`)).conversations;
    for (const name of batch) {
      const existed = typeof known.get(name) === "string";
      known.set(name, found.find((conversation) => conversation.name === name)?.title ?? null);
      if (existed && known.get(name) === null) emit("deleted", name);
    }
  }
  shown().filter(({ dataset }) => known.has(dataset.conversation ?? "")).forEach(draw);
}

export const watchTitles = () => void whenStale(refreshTitles);

/** @param {string} name */
export const conversationLink = (name) => h("a", { href: href(["chat", name]) }, titleOf(name));
