import { token, tokenKey } from "./api.js";
import { approvalsView, watchApprovals } from "./approvals.js";
import { changesView } from "./changes.js";
import { chatView } from "./chat.js";
import { conversationList } from "./conversations.js";
import { arrange, fill, go, h, href, icon, iconButton } from "./dom.js";
import { capitalised, counted } from "./format.js";
import { heldView } from "./held.js";
import { on, startStream } from "./live.js";
import { clientsView, grantsView, memoryView } from "./manage.js";
import { watchForNotifying } from "./notify.js";
import { watchOutbox } from "./outbox.js";
import { overviewView } from "./overview.js";
import { pairView } from "./pair.js";
import { reminders } from "./results.js";
import { runningView } from "./running.js";
import { schedulesView } from "./schedules.js";
import { timelineView } from "./timeline.js";
import { watchTitles } from "./titles.js";
import { empty, page, toast } from "./widgets.js";

/** Each section opens with its first view. @type {[import("./dom.js").IconName, Record<string, (visit: Visit) => HTMLElement>][]} */
const sections = [
  ["chat", { chat: chatSection }],
  ["approvals", { approvals: approvalsView }],
  ["activity", { timeline: timelineView, changes: changesView, running: runningView, held: heldView }],
  ["overview", { overview: overviewView }],
  ["manage", { memory: memoryView, schedules: schedulesView, grants: grantsView, clients: clientsView }],
];

/** The frame that stays from one conversation to the next. @type {{frame: HTMLElement, list: ReturnType<typeof conversationList>, life: AbortController} | undefined} */
let chat;

/** @param {Visit} visit */
function chatSection(visit) {
  const life = chat?.life ?? new AbortController();
  chat ??= { frame: h("div", "chat"), list: conversationList(life.signal), life };
  arrange(chat.frame, [chat.list.element, chatView(visit, chat.list)]);
  return chat.frame;
}

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("baihu.theme") ?? "";

/** Goes from the system's theme to the other one and back. */
function switchTheme() {
  root.dataset.theme = root.dataset.theme ? "" : matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  localStorage.setItem("baihu.theme", root.dataset.theme);
  toast(root.dataset.theme ? `The theme is ${root.dataset.theme}.` : "The theme follows the system.");
}

function readAddress() {
  const [path, query] = location.hash.slice(2).split("?");
  try {
    return { path: (path || "chat").split("/").map(decodeURIComponent), query: new URLSearchParams(query) };
  } catch {
    return { path: [path], query: new URLSearchParams() };
  }
}

function start() {
  const main = h("main"), count = h("span", "count"), announcer = h("p", { class: "unseen", role: "status" }), offline = h("div", { class: "offline", role: "status" });
  const links = sections.map(([name, views]) => h("a", { href: href([Object.keys(views)[0]]) }, icon(name), capitalised(name), name === "approvals" && count));
  const focusView = () => /** @type {HTMLElement | null} */ (main.querySelector("[autofocus]") ?? main.querySelector("h1"))?.focus();
  document.body.prepend(
    h("nav", { class: "rail", "aria-label": "Main" },
      h("button", { class: "skip", onclick: focusView }, "Skip to the content"),
      h("img", { src: "console/icon.svg", alt: "baihu", width: 32, height: 32 }), links, iconButton("theme", "Switch the theme", switchTheme)),
    h("div", "banners", offline, reminders()), main, announcer);

  let visit = new AbortController(), waiting = 0, title = "", shown = "";
  const setTitle = () => (document.title = `${waiting ? `(${waiting}) ` : ""}${title} · baihu`);
  function route() {
    visit.abort();
    shown = location.hash;
    visit = new AbortController();
    const { path, query } = readAddress();
    const index = sections.findIndex(([, views]) => Object.hasOwn(views, path[0]));
    links.forEach((link, i) => (i === index ? link.setAttribute("aria-current", "page") : link.removeAttribute("aria-current")));
    if (index !== 0) chat = void chat?.life.abort();
    arrange(main, [index < 0
      ? page("Not found", "", empty("search", "There is no such page", "Pick one from the menu."))
      : sections[index][1][path[0]]({ path, query, signal: visit.signal })]);
    main.scrollTop = 0;
    title = index < 0 ? "Not found" : capitalised(path[0]);
    setTitle();
    focusView();
  }

  on("approvals", ({ length }) => {
    if (length !== waiting) fill(announcer, length > waiting && `${counted(length, "question")} for you under Approvals.`);
    fill(count, (waiting = length) > 0 && String(length));
    setTitle();
  });
  on("connected", (connected) => fill(offline, !connected && h("p", {}, "The connection to baihu is lost. Trying again…")));
  on("returned", ({ conversation }) => readAddress().path[1] === conversation || toast("A message was not sent. It is back in its conversation’s box."));
  on("readdressed", () => (shown = location.hash));
  addEventListener("popstate", ({ isTrusted }) => {
    // Back has only closed the list of conversations.
    if (isTrusted && location.hash === shown) return;
    // From another section, Chat leads back to the conversation that was open.
    if (readAddress().path[0] === "chat") links[0].hash = href(["chat"]);
    else if (shown.startsWith("#/chat")) links[0].hash = shown.split("?")[0];
    route();
  });
  addEventListener("click", (event) => {
    const address = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!address || !address.startsWith("#/") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address, history.state?.listing);
  });
  addEventListener("keydown", (event) => {
    const search = /** @type {HTMLElement | null} */ (main.querySelector("[type=search]"));
    if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || !search) return;
    event.preventDefault();
    search.focus();
  });
  watchApprovals();
  watchForNotifying();
  watchOutbox();
  watchTitles();
  startStream();
  route();
}

// Another tab has paired, or has been revoked.
addEventListener("storage", ({ key }) => key === tokenKey && location.reload());
if (token) {
  start();
} else {
  document.body.prepend(pairView());
  document.querySelector("input")?.focus();
}
