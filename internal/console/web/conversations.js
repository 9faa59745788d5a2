import { get } from "./api.js";
import { h, href, icon, oneAtATime, pause } from "./dom.js";
import { time } from "./format.js";
import { on } from "./live.js";
import { learnTitle, titleOf } from "./titles.js";
import { pageOf, pageSize, pagedList, searchBox } from "./widgets.js";

// The search outlasts the view, which is made anew for each conversation.
let search = "";

/** @param {string} current @param {AbortSignal} signal */
export function conversationList(current, signal) {
  /** @param {Conversation | Passage} item */
  function row(item) {
    if ("text" in item) {
      return h("li", {}, h("a", { href: href(["chat", item.conversation], { at: String(item.id) }) },
        h("span", "title", titleOf(item.conversation)), h("span", "excerpt", excerpt(item.text)), time(item.time)));
    }
    learnTitle(item);
    return h("li", {}, h("a", { href: href(["chat", item.name]), "aria-current": item.name === current && "page" },
      h("span", "title", titleOf(item.name)), time(item.updated)));
  }
  const list = pagedList({
    read: async (shown) => search
      ? [(await get("api/search", { search }, signal)).passages, false]
      : pageOf((await get("api/conversations", { skip: shown.length, limit: pageSize }, signal)).conversations),
    row,
    nothing: () => h("p", "muted", search ? "No message has those words." : "No conversations yet."),
  }, "conversation-list");

  const refresh = oneAtATime(async () => {
    if (!search && list.isOnFirstPage() && !list.element.contains(document.activeElement)) await list.reload();
    await pause(1000);
  });
  on("turn", ({ state }) => state === "done" && refresh(), signal);
  on("message", ({ role }) => role === "user" && refresh(), signal);
  return h("nav", { class: "conversations", "aria-label": "Conversations" },
    h("a", { class: "button", href: href(["chat"]) }, icon("plus"), "New conversation"),
    searchBox("Search messages", (text) => ((search = text), list.reload()), search),
    list.element);
}

/** Starts near the first word of the search that the text has, and marks it. @param {string} text */
function excerpt(text) {
  const lower = text.toLowerCase();
  const word = search.toLowerCase().split(/\s+/).find((candidate) => lower.includes(candidate));
  if (!word) return [text];
  const at = lower.indexOf(word), start = text.lastIndexOf(" ", Math.max(at - 24, 0)) + 1;
  const from = at - start > 60 ? at : start;
  return [(from > 0 ? "…" : "") + text.slice(from, at), h("mark", {}, text.slice(at, at + word.length)), text.slice(at + word.length)];
}
