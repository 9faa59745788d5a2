import { conversationPath, get } from "./api.js";
import { fill, h } from "./dom.js";
import { follow, on } from "./live.js";
import { Draft } from "./markdown.js";
import { Thread } from "./messages.js";
import { action, failure, pageSize } from "./widgets.js";

/**
 * A conversation's messages, a page at a time, and then live.
 * @param {string} name @param {number} at the ID of a message to open at, or 0 for the end
 * @param {AbortSignal} signal @param {Child[]} below
 */
export function transcript(name, at, signal, below) {
  const earlier = h("div", "list-foot"), later = h("div", "list-foot"), log = h("div", { class: "log", role: "log", "aria-label": "Messages" });
  const content = h("div", "column", earlier, log, later, below);
  const element = h("div", { class: "transcript loading-messages", tabindex: 0, role: "region", "aria-label": "Conversation" }, content);
  const newest = new Thread(name);
  let oldest = newest, firstID = 0, lastID = 0, pinned = !at, following = false;

  let top = 0;
  element.onscroll = () => {
    // Content that has grown since the last scroll is not the owner scrolling away.
    if (element.scrollHeight - element.scrollTop - element.clientHeight < 40) pinned = following;
    else if (element.scrollTop < top) pinned = false;
    top = element.scrollTop;
  };
  const toEnd = () => void (pinned && (element.scrollTop = element.scrollHeight));
  const resized = new ResizeObserver(toEnd);
  resized.observe(content);
  resized.observe(element);
  const nearTop = new IntersectionObserver((entries) => entries.at(-1)?.isIntersecting && earlier.querySelector("button")?.click(), { root: element, rootMargin: "300px" });
  signal.addEventListener("abort", () => (resized.disconnect(), nearTop.disconnect()));

  /** @param {{before?: number, after?: number}} from @returns {Promise<Message[]>} */
  const read = async (from) => (await get(`${conversationPath(name)}/messages`, { ...from, limit: pageSize, parsed: "true" }, signal)).messages;

  /** @param {Message} message */
  function add(message) {
    log.append(newest.draw(message) ?? "");
    lastID = message.id;
  }

  /** @param {Message[]} messages the oldest page so far */
  function offerEarlier(messages) {
    firstID = messages[0]?.id;
    fill(earlier, messages.length === pageSize && action("Earlier messages", loadEarlier));
    nearTop.disconnect();
    nearTop.observe(earlier);
  }

  async function loadEarlier() {
    const messages = await read({ before: firstID }), thread = new Thread(name);
    const fromEnd = element.scrollHeight - element.scrollTop;
    log.prepend(...[...messages, ...oldest.orphans].flatMap((message) => thread.draw(message) ?? []));
    oldest = thread;
    offerEarlier(messages);
    element.scrollTop = element.scrollHeight - fromEnd;
  }

  async function loadLater() {
    const messages = await read({ after: lastID });
    messages.forEach(add);
    fill(later, messages.length === pageSize && action("Later messages", loadLater));
    if (messages.length < pageSize) goLive();
  }

  function goLive() {
    following = true;
    /** @type {Draft | undefined} */
    let draft;
    const dropDraft = () => void (draft?.element.remove(), (draft = undefined));
    on("ready", dropDraft, signal);
    on("text", ({ text }) => {
      if (!draft) log.append((draft = new Draft()).element);
      draft.append(text);
    }, signal);
    on("message", (message) => (dropDraft(), add(message)), signal);
    on("result", ({ call_id, diff }) => diff && newest.calls.get(call_id)?.setDiff(diff), signal);
    on("notice", ({ text }) => log.append(h("p", "notice", text)), signal);
    follow(name, lastID, signal);
  }

  async function open() {
    try {
      const messages = await read({ before: at ? at + 1 : undefined });
      log.replaceChildren();
      newest.orphans = [];
      messages.forEach(add);
      if (at) await loadLater();
      else goLive();
      offerEarlier(messages);
      element.classList.remove("loading-messages");
      const found = log.querySelector(`[data-id="${at}"]`);
      found?.classList.add("found");
      found?.scrollIntoView({ block: "center" });
    } catch (error) {
      fill(earlier, failure(error, open));
    }
  }
  open();
  return { element, isFollowing: () => following, showEnd: () => ((pinned = true), toEnd()) };
}
