import { call, conversationPath, get } from "./api.js";
import { fill, h } from "./dom.js";
import { markIn } from "./found.js";
import { randomName } from "./kept.js";
import { follow, on, whenStale } from "./live.js";
import { Draft } from "./markdown.js";
import { Thread, endingOf, noticeOf } from "./messages.js";
import { taken } from "./outbox.js";
import { action, failure, pageSize } from "./widgets.js";

/**
 * A conversation's messages, a page at a time, and then live.
 * @param {string} name @param {URLSearchParams} query may have the ID of a message to open at, and words to find there
 * @param {AbortSignal} signal @param {Child[]} below
 */
export function transcript(name, query, signal, below) {
  const at = Number(query.get("at"));
  const earlier = h("div", "list-foot"), later = h("div", "list-foot"), log = h("div", { class: "log", role: "log", "aria-label": "Messages" });
  const content = h("div", "column", earlier, log, later, below);
  const element = h("div", { class: "transcript loading-messages", tabindex: 0, role: "region", "aria-label": "Conversation" }, content);
  const newest = new Thread(name);
  let oldest = newest, firstID = 0, lastID = 0, pinned = !at, following = false;

  let top = 0, layout = "", isHandled = false;
  for (const gesture of ["wheel", "touchmove", "keydown", "pointerdown"]) element.addEventListener(gesture, () => (isHandled = true), { passive: true });
  element.onscroll = () => {
    // A change of the content or of the window moves it too, which is not the owner scrolling away.
    const hasChanged = layout !== (layout = `${element.scrollHeight} ${element.clientHeight}`);
    if (element.scrollHeight - element.scrollTop - element.clientHeight < 40) pinned = following;
    else if (element.scrollTop < top && (isHandled || !hasChanged)) pinned = false;
    isHandled = false;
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
    log.append(...newest.draw(message));
    message.keys?.forEach(taken);
    lastID = message.id;
    if (message.ending) offerRetry(message.ending);
    else retry.remove();
  }

  let retryKey = "";
  const retry = action("Retry", () => call("POST", `${conversationPath(name)}/retry`, { headers: { "Idempotency-Key": retryKey } }).then(() => (retryKey = randomName())), "retry");
  /** Only the end of a conversation can be tried again. @param {Ending} ending */
  function offerRetry({ message }) {
    retryKey = randomName();
    retry.remove();
    log.querySelector(`[data-after="${message}"] .callout`)?.append(retry);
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
    log.prepend(...[...messages, ...oldest.orphans].flatMap((message) => thread.draw(message)));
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
    on("output", ({ text }) => newest.showOutput(text), signal);
    on("notice", ({ text }) => log.append(noticeOf(text, "passing")), signal);
    on("ending", (ending) => {
      dropDraft();
      const drawn = log.querySelector(`[data-after="${ending.message}"]`), fresh = endingOf(ending);
      // The notices have also come one by one.
      for (const notice of log.querySelectorAll(".passing")) if (fresh.textContent?.includes(notice.textContent ?? "")) notice.remove();
      if (drawn) return;
      log.append(fresh);
      offerRetry(ending);
    }, signal);
    follow(name, lastID, signal);
  }

  let isOpen = false;
  const open = whenStale(async () => {
    if (isOpen) return;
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
      if (found) (markIn(found, query.get("find") ?? "") ?? found).scrollIntoView({ block: "center" });
      isOpen = true;
    } catch (error) {
      fill(earlier, failure(error, open));
    }
  }, signal);
  open();
  return { element, isFollowing: () => following, showEnd: () => ((pinned = true), toEnd()) };
}
