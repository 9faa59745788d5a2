import { get } from "./api.js";
import { arrange, h, href, icon, memo } from "./dom.js";
import { draftOf, drafted } from "./drafts.js";
import { excerpt } from "./found.js";
import { time } from "./format.js";
import { whenKept } from "./kept.js";
import { sentTo } from "./outbox.js";
import { setListed, titleOf } from "./titles.js";
import { badge, bestOf, pageOf, pageSize, pagedList, searchBox } from "./widgets.js";

/** One list serves every conversation that is opened from it, and so keeps its place and its search. @param {AbortSignal} signal */
export function conversationList(signal) {
  let search = "", current = "";

  /** @param {Conversation | Passage} item */
  function row(item) {
    if ("text" in item) {
      return h("li", {}, h("a", { href: href(["chat", item.conversation], { at: String(item.id), find: search }) },
        h("span", "title", titleOf(item.conversation)), h("span", { class: "excerpt", dir: "auto" }, excerpt(item.text, search)), time(item.time)));
    }
    return h("li", {}, h("a", { href: href(["chat", item.name]), "data-name": item.name },
      h("bdi", "title", item.title || "Untitled"), time(item.updated)));
  }
  const list = pagedList({
    read: async (shown) => search
      ? bestOf((await get("api/search", { search, limit: pageSize }, signal)).passages)
      : pageOf((await get("api/conversations", { skip: shown.length, limit: pageSize }, signal)).conversations),
    row, signal,
    drawn: (items) => (setListed(items.filter((item) => "title" in item)), mark()),
    nothing: () => h("p", "muted", search ? "No message has those words." : "No conversations yet."),
  }, "conversation-list");

  // What has not been sent may belong to a conversation that is further down, or that never began.
  const unlisted = h("ul", "conversation-list"), unlistedRows = memo();
  function mark() {
    const unsent = new Map(sentTo().flatMap(({ conversation, text, turn }) => (turn ? [] : [[conversation, text]])));
    for (const name of drafted()) if (name) unsent.set(name, draftOf(name).text);
    unsent.delete(current);
    for (const link of /** @type {NodeListOf<HTMLElement>} */ (list.element.querySelectorAll("[data-name]"))) {
      link.classList.toggle("unsent", unsent.delete(link.dataset.name ?? ""));
      link.ariaCurrent = link.dataset.name === current ? "page" : null;
    }
    arrange(unlisted, unlistedRows(search ? [] : [...unsent], ([name, text]) =>
      h("li", {}, h("a", { href: href(["chat", name]) }, h("span", "title", titleOf(name, text.slice(0, 80) || "Files")), h("span", {}, badge("not sent", "warn"))))));
  }
  whenKept(mark, signal);
  signal.addEventListener("abort", () => setListed([]));

  const element = h("nav", { class: "conversations", "aria-label": "Conversations" },
    h("a", { class: "button", href: href(["chat"]) }, icon("plus"), "New conversation"),
    searchBox("Search messages", (text) => ((search = text), list.reload())), h("div", {}, unlisted, list.element));
  return { element, setCurrent: (/** @type {string} */ name) => ((current = name), mark()) };
}
