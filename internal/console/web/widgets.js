import { fill, h, href, icon } from "./dom.js";
import { capitalised } from "./format.js";

/** @param {string} title @param {Child} intro @param {...(Child | Child[])} content */
export const page = (title, intro, ...content) =>
  h("div", "page", h("header", {}, h("h1", { tabindex: -1 }, title), intro && h("p", "muted", intro)), ...content);

/** @param {string} current @param {string[]} names */
export const tabs = (current, names) =>
  h("nav", { class: "tabs", "aria-label": "Sections" },
    names.map((name) => h("a", { href: href([name]), "aria-current": name === current && "page" }, capitalised(name))));

/** Text in which `this` is a command. It is for baihu's own words. @param {string} text */
export const withCommands = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {import("./dom.js").IconName} picture @param {string} title @param {string} advice */
export const empty = (picture, title, advice) => h("div", "empty", icon(picture), h("h2", {}, title), h("p", {}, withCommands(advice)));

/** @param {...Child} parts */
export const facts = (...parts) => h("p", "facts", parts.filter(Boolean).map((part) => h("span", {}, part)));

/** @param {string} text @param {string} [tone] */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error)).replace(/^(?!baihu|config\.)./, capitalised);

/** @param {unknown} error @param {() => void} [retry] */
export const failure = (error, retry) =>
  h("div", { class: "callout bad", role: "alert" }, h("p", {}, messageOf(error)), retry && h("button", { onclick: retry }, "Try again"));

const toasts = document.body.appendChild(h("div", { class: "toasts", role: "status" }));

/** @param {string} text */
export function toast(text) {
  const note = toasts.appendChild(h("p", {}, text));
  setTimeout(() => note.remove(), 4000 + 40 * text.length);
}

/** A button that cannot be pressed again while it works, and tells of a failure. @param {Child | Child[]} label @param {() => Promise<unknown>} work */
export function action(label, work, kind = "") {
  const button = h("button", { type: "button", class: kind }, label);
  button.onclick = async () => {
    // A disabled button would lose the keyboard's focus.
    if (button.closest("[aria-disabled]")) return;
    button.setAttribute("aria-disabled", "true");
    await work().catch((error) => toast(messageOf(error)));
    button.removeAttribute("aria-disabled");
  };
  return button;
}

/**
 * Asks a question, and returns the choice or "".
 * @param {string} title @param {string} text @param {...string} choices the last is the most drastic
 * @returns {Promise<string>}
 */
export function ask(title, text, ...choices) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), h("p", {}, text));
  dialog.append(h("div", "buttons", h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
    choices.map((choice) => h("button", { class: choice === choices.at(-1) && "danger", onclick: () => dialog.close(choice) }, choice))));
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => (dialog.onclose = () => (dialog.remove(), resolve(dialog.returnValue))));
}

/** Keeps the keyboard's place in the page when the element that had it goes. @param {Element} element */
export function removeKeepingFocus(element) {
  const parent = element.parentElement;
  if (parent && element.contains(document.activeElement)) {
    parent.tabIndex = -1;
    parent.focus({ preventScroll: true });
  }
  element.remove();
}

/** @param {string} label @param {(text: string) => void} changed called when the typing pauses */
export function searchBox(label, changed, value = "") {
  let timer = 0;
  const input = h("input", { type: "search", placeholder: label, "aria-label": label, value, maxlength: 500 });
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && changed(input.value.trim()), 200);
  };
  return h("div", "search", icon("search"), input);
}

export const pageSize = 50;

/**
 * A list that is read a page at a time, with its loading, empty and error states.
 * @template T
 * @param {object} source
 * @param {(shown: T[]) => Promise<[items: T[], more: boolean]>} source.read
 * @param {(item: T, list: HTMLElement) => Child} source.row
 * @param {() => Child} source.nothing
 */
export function pagedList({ read, row, nothing }, kind = "rows") {
  const list = h("ul", kind), foot = h("div", "list-foot", h("p", "loading", "Loading…"));
  /** @type {T[]} */
  let shown = [];
  let latest = 0;
  /** @param {T[]} kept @returns {Promise<void>} */
  async function load(kept) {
    const attempt = ++latest;
    try {
      const [items, more] = await read(kept);
      if (attempt !== latest) return;
      if (kept.length === 0) list.replaceChildren();
      shown = [...kept, ...items];
      for (const item of items) list.append(row(item, list) || "");
      if (foot.firstElementChild) removeKeepingFocus(foot.firstElementChild);
      fill(foot, shown.length === 0 ? nothing() : more && action("Show more", () => load(shown)));
    } catch (error) {
      if (attempt === latest) fill(foot, failure(error, () => load(kept)));
    }
  }
  load([]);
  return { element: h("div", {}, list, foot), reload: () => load([]), isOnFirstPage: () => shown.length <= pageSize };
}

/** @template T @param {T[]} items @returns {[T[], boolean]} */
export const pageOf = (items) => [items, items.length === pageSize];

/** Pages a list that the gateway sends whole. @template T @param {T[]} all @param {T[]} shown @returns {[T[], boolean]} */
export const sliceOf = (all, shown) => [all.slice(shown.length, shown.length + pageSize), all.length > shown.length + pageSize];

/** A fold whose content is made when it opens. @param {string} kind @param {Child[]} summary @param {() => Child[]} content */
export function fold(kind, summary, content) {
  const body = h("div", "fold-body");
  const element = h("details", kind, h("summary", {}, summary), body);
  const refresh = () => fill(body, element.open && content());
  element.ontoggle = refresh;
  return { element, refresh };
}
