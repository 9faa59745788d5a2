import { get, randomName } from "./api.js";
import { approvalCards } from "./approvals.js";
import { composer } from "./composer.js";
import { conversationList } from "./conversations.js";
import { fill, h, href, icon, iconButton, oneAtATime } from "./dom.js";
import { counted } from "./format.js";
import { on } from "./live.js";
import { titleOf } from "./titles.js";
import { transcript } from "./transcript.js";
import { empty, failure } from "./widgets.js";

/** The name that the next new conversation gets. It lasts through a reload, and so does its draft. */
function unusedName() {
  const name = sessionStorage.getItem("unused") ?? `console-${randomName()}`;
  sessionStorage.setItem("unused", name);
  return name;
}

/** @param {Visit} visit */
export function chatView({ path, query, signal }) {
  const name = path[1] || unusedName();
  const title = h("h1", { tabindex: -1 }, path[1] ? titleOf(name) : "New conversation");
  const entry = composer(name, (turn, text) => {
    state.sent(turn, text);
    if (!path[1]) {
      sessionStorage.removeItem("unused");
      history.replaceState(null, "", href(["chat", (path[1] = name)]));
      fill(title, text.slice(0, 80) || name);
    }
    if (messages.isFollowing()) messages.showEnd();
    else location.hash = href(["chat", name]);
  });
  const state = turnState(name, entry, signal);
  const welcome = empty("chat", "What shall we do?", "baihu works in its workspace, asks before anything unusual, and lets you undo what it changes there.");
  const messages = transcript(name, Number(query.get("at")), signal, [welcome, approvalCards(signal, name), state.element, changesLink(name, signal)]);

  const list = conversationList(name, signal);
  /** @param {boolean} shown */
  const showList = (shown) => toggle.setAttribute("aria-expanded", String(view.classList.toggle("listing-conversations", shown)));
  const toggle = iconButton("list", "Conversations", () => showList(!view.classList.contains("listing-conversations")), "narrow-only");
  list.addEventListener("click", ({ target }) => target instanceof Element && target.closest("a") && showList(false));
  const view = h("div", "chat",
    h("header", {}, toggle, title, h("a", { class: "button quiet", href: href(["timeline"], { conversation: name }) }, "Activity")),
    list, messages.element, entry.element);
  showList(false);
  view.ondragover = (event) => void (event.dataTransfer?.types.includes("Files") && event.preventDefault());
  view.ondrop = (event) => entry.attach(event, event.dataTransfer?.files);
  // On a phone the keyboard would cover the conversation.
  if (matchMedia("(pointer: fine)").matches) entry.input.autofocus = true;
  return view;
}

/**
 * Shows how the turns stand: running, waiting or failed.
 * @param {string} name @param {ReturnType<typeof composer>} entry @param {AbortSignal} signal
 */
function turnState(name, entry, signal) {
  const element = h("div", { class: "turns", role: "status" }), storageKey = `sent ${name}`;
  /** @type {Map<number, Turn>} */
  const turns = new Map();
  /** The conversation has a message only once its turn begins, so until then the page keeps the text. @type {Map<number, string>} */
  const unseen = new Map(JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"));
  /** The turns whose message the conversation has. */
  const taken = new Set();

  function show() {
    const all = [...turns.values()].sort((a, b) => a.id - b.id), waiting = all.filter(({ state }) => state === "waiting");
    const running = all.some(({ state }) => state === "running"), failed = all.at(-1)?.result?.failure;
    for (const [id, text] of unseen) {
      const turn = turns.get(id);
      if (turn?.result?.failure && !taken.has(id)) entry.restore(text);
      if (taken.has(id) || turn?.state === "done") unseen.delete(id);
    }
    fill(element,
      running && h("p", "working", "Working…"),
      waiting.map(({ id }) => h("div", "question", unseen.get(id) && h("p", "bubble", unseen.get(id)), h("p", "notice", "A message is waiting its turn"))),
      failed && (failed.code === "stopped" ? h("p", "notice", "Stopped.") : failure([failed.message, failed.hint].filter(Boolean).join("\n"))));
    entry.setBusy(running || waiting.length > 0);
    sessionStorage.setItem(storageKey, JSON.stringify([...unseen].filter(([, text]) => text.length < 1e5)));
  }

  on("ready", () => turns.clear(), signal);
  on("turn", (turn) => turn.conversation === name && (turns.set(turn.id, turn), show()), signal);
  on("message", ({ role }) => {
    if (role !== "user") return;
    for (const { id, state } of turns.values()) if (state === "running") taken.add(id);
    show();
  }, signal);
  return {
    element,
    /** @param {Turn} turn @param {string} text */
    sent(turn, text) {
      // The stream may be ahead of the answer to the request.
      if (!turns.has(turn.id)) turns.set(turn.id, turn);
      unseen.set(turn.id, text);
      show();
    },
  };
}

/** Leads to the conversation's latest change of the workspace. @param {string} name @param {AbortSignal} signal */
function changesLink(name, signal) {
  const element = h("div", "changed");
  const refresh = oneAtATime(async () => {
    /** @type {Change[]} */
    const changes = (await get("api/changes", {}, signal)).changes;
    const latest = changes.find((change) => change.conversation === name && !change.undone);
    fill(element, latest && h("a", { class: "button", href: href(["changes", latest.turn]) }, icon("undo"), `Review the last change (${counted(latest.files, "path")})`));
  });
  on("turn", ({ conversation, state }) => conversation === name && (state === "done" ? refresh() : fill(element)), signal);
  return element;
}
