import { call, conversationPath, get, unlessMissing } from "./api.js";
import { approvalCards } from "./approvals.js";
import { composer } from "./composer.js";
import { arrange, fill, go, h, href, icon, iconButton, memo } from "./dom.js";
import { draftOf, setDraft } from "./drafts.js";
import { extent } from "./format.js";
import { dropFile, randomName } from "./kept.js";
import { emit, on, readdress, whenStale } from "./live.js";
import { send, stop } from "./outbox.js";
import { runningIn } from "./running.js";
import { titleOf } from "./titles.js";
import { transcript } from "./transcript.js";
import { turnState } from "./turns.js";
import { ask, edit, empty, messageOf, toast } from "./widgets.js";

/** @param {Visit} visit @param {ReturnType<typeof import("./conversations.js").conversationList>} list */
export function chatView({ path, query, signal }, list) {
  let isNew = !path[1];
  const name = path[1] || `console-${randomName()}`;
  const title = h("h1", { tabindex: -1 }, isNew ? "New conversation" : titleOf(name, "New conversation"));
  const tools = h("div", { class: "tools", hidden: isNew },
    iconButton("edit", "Rename", () => rename(name, title.innerText)), iconButton("remove", "Delete", () => remove(name, title.innerText)),
    h("a", { class: "button icon", href: href(["timeline"], { conversation: name }), "aria-label": "Its activity", title: "Its activity" }, icon("activity")));
  const entry = composer({
    draftName: () => (isNew ? "" : name),
    stop: () => stop(name),
    send(text, files) {
      if (isNew) {
        tools.hidden = isNew = false;
        readdress(href(["chat", name]));
        fill(title, titleOf(name, text.slice(0, 80) || files[0].name));
      }
      send(name, text, files);
      if (query.has("at") && !messages.isFollowing()) queueMicrotask(() => go(href(["chat", name])));
      else messages.showEnd();
    },
  }, signal);
  const welcome = empty("chat", "What shall we do?", "baihu works in its workspace, asks before anything unusual, and lets you undo what it changes there.");
  const messages = transcript(name, query, signal,
    [welcome, approvalCards(signal, name), turnState(name, entry.setBusy, signal), runningIn(name, signal), changesLink(name, signal)]);

  // The list that covers a narrow screen has a place in the history, so that Back closes it.
  const toggle = iconButton("list", "Conversations", () => (history.state?.listing ? history.back() : (history.pushState({ listing: true }, ""), showList())), "narrow-only");
  const showList = () => toggle.setAttribute("aria-expanded", String(Boolean(history.state?.listing)));
  addEventListener("popstate", showList, { signal });
  showList();
  list.setCurrent(name);
  on("deleted", (gone) => gone === name && go(location.hash), signal);

  const view = h("div", "conversation", h("header", {}, toggle, title, tools), messages.element, entry.element);
  view.ondragover = (event) => void (event.dataTransfer?.types.includes("Files") && event.preventDefault());
  view.ondrop = (event) => entry.attach(event, event.dataTransfer?.files);
  // On a phone the keyboard would cover the conversation.
  if (matchMedia("(pointer: fine)").matches) entry.input.autofocus = true;
  return view;
}

/** @param {string} name @param {string} value */
async function rename(name, value) {
  await edit("Rename the conversation", [{ label: "Title", value }], ([title]) => call("PATCH", conversationPath(name), { body: { title } }));
  emit("stale");
}

/** @param {string} name @param {string} subject */
async function remove(name, subject) {
  const text = "Its messages are erased for good. The files that it made, its notes and its records under Activity stay.";
  if (!(await ask({ title: "Delete this conversation?", subject, text }, "Delete"))) return;
  try {
    await call("DELETE", conversationPath(name)).catch(unlessMissing);
  } catch (error) {
    return toast(messageOf(error));
  }
  draftOf(name).files.forEach(({ id }) => dropFile(id));
  setDraft(name, "", []);
  toast("The conversation is gone.");
  if (location.hash.split("?")[0] === href(["chat", name])) go(href(["chat"]), true);
  emit("stale");
}

/** Leads to the conversation's latest change of the workspace. @param {string} name @param {AbortSignal} signal */
function changesLink(name, signal) {
  const element = h("div", "changed"), links = memo();
  let isRunning = false;
  on("turn", ({ conversation, state }) => conversation === name && (isRunning = state !== "done"), signal);
  whenStale(async () => {
    if (isRunning) return;
    /** @type {Change[]} */
    const changes = (await get("api/changes", {}, signal)).changes;
    arrange(element, links(changes.filter((change) => change.conversation === name && !change.undone).slice(0, 1), ({ turn, files, outside }) =>
      h("a", { class: "button", href: href(["changes", turn]) }, icon("undo"), `Review the last change (${extent(files, outside)})`)));
  }, signal);
  return element;
}
