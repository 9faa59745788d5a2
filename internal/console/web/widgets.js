import { arrange, fill, h, href, icon, memo } from "./dom.js";
import { capitalised } from "./format.js";
import { whenStale } from "./live.js";
import { sentence, withCommands } from "./wording.js";

/** @param {string} title @param {Child} intro @param {...(Child | Child[])} content */
export const page = (title, intro, ...content) =>
  h("div", "page", h("header", {}, h("h1", { tabindex: -1 }, title), intro && h("p", "muted", intro)), ...content);

/** @param {string} current @param {string[]} names */
export const tabs = (current, names) =>
  h("nav", { class: "tabs", "aria-label": "Sections" },
    names.map((name) => h("a", { href: href([name]), "aria-current": name === current && "page" }, capitalised(name))));

/** @param {import("./dom.js").IconName} picture @param {string} title @param {string} advice */
export const empty = (picture, title, advice) => h("div", "empty", icon(picture), h("h2", {}, title), h("p", {}, withCommands(advice)));

/** @param {...Child} parts */
export const facts = (...parts) => h("p", "facts", parts.filter(Boolean).map((part) => h("span", {}, part)));

/** @param {string} text @param {string} [tone] */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {unknown} error */
export const messageOf = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error @param {() => void} [retry] */
export const failure = (error, retry) =>
  h("div", { class: "callout bad", role: "alert" }, h("p", {}, withCommands(messageOf(error))), retry && h("button", { onclick: retry }, "Try again"));

const toasts = document.body.appendChild(h("div", { class: "toasts", role: "status" }));

/** @param {string} text */
export function toast(text) {
  const note = toasts.appendChild(h("p", {}, withCommands(text)));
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

/** It ends with the view that opened it. @param {string} title @param {...(Child | Child[])} content */
export function dialog(title, ...content) {
  const element = h("dialog", { "aria-label": title }, h("h2", {}, title), ...content), close = () => element.close();
  document.body.appendChild(element).showModal();
  addEventListener("popstate", close);
  /** @type {Promise<string>} */
  const closed = new Promise((resolve) => (element.onclose = () => (element.remove(), removeEventListener("popstate", close), resolve(element.returnValue))));
  return { element, closed };
}

/** @param {string} label @param {string} value @param {Record<string, any>} [properties] */
export const closing = (label, value, properties) =>
  h("button", { type: "button", ...properties, onclick: (/** @type {any} */ { target }) => target.closest("dialog").close(value) }, label);

/**
 * Asks a question, and returns the choice or "".
 * @param {{title: string, subject?: string, text: string}} question @param {...string} choices the last is the most drastic
 */
export const ask = ({ title, subject, text }, ...choices) => dialog(title,
  subject && h("blockquote", { dir: "auto" }, subject.length > 300 ? `${subject.slice(0, 300)}…` : subject), h("p", {}, withCommands(text)),
  h("div", "buttons", closing("Cancel", "", { autofocus: true }), choices.map((choice) => closing(choice, choice, { class: choice === choices.at(-1) && "danger" })))).closed;

/**
 * Asks for some texts. The form stays open, with what was typed, until save has taken them.
 * @param {string} title @param {{label: string, value: string, long?: boolean, help?: string}[]} fields @param {(values: string[]) => Promise<unknown>} save
 * @param {Child} [below]
 */
export function edit(title, fields, save, below) {
  const inputs = fields.map(({ value, long }) => Object.assign(long ? h("textarea", { dir: "auto", rows: 4 }) : h("input", { dir: "auto" }), { value }));
  const problem = h("div"), button = h("button", "primary", "Save");
  const form = h("form", {}, fields.map(({ label, help }, i) => h("label", {}, label, inputs[i], help && h("span", "muted", withCommands(help)))),
    problem, below, h("div", "buttons", closing("Cancel", ""), button));
  const { element, closed } = dialog(title, form);
  inputs[0].select();
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    await save(inputs.map(({ value }) => value)).then(() => element.close("saved"), (error) => fill(problem, failure(error)));
    button.disabled = false;
  };
  return closed;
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
 * A list that is read a page at a time, with its loading, empty and error states. It keeps up by itself, and
 * a row that has not changed stays as the owner has left it.
 * @template T
 * @param {object} source
 * @param {(shown: T[]) => Promise<[items: T[], more: boolean | string]>} source.read more may say why there are no more
 * @param {(item: T) => HTMLElement} source.row
 * @param {() => Child} source.nothing
 * @param {(rows: HTMLElement[], items: T[]) => HTMLElement[]} [source.group]
 * @param {(items: T[]) => void} [source.drawn]
 * @param {AbortSignal} [source.signal] without it, the list is read only when it is told to
 */
export function pagedList({ read, row, nothing, group, drawn, signal }, kind = "rows") {
  const list = h("ul", kind), foot = h("div", "list-foot", h("p", "loading", "Loading…"));
  /** @type {T[]} */
  let shown = [];
  let rows = memo(), latest = 0, wanted = 1, footing = "";
  /** @param {T[]} items those that need not be read again @returns {Promise<void>} */
  async function load(items) {
    const attempt = ++latest;
    try {
      /** @type {boolean | string} */
      let more = true;
      while (more === true && items.length < wanted) {
        const [page, rest] = await read(items);
        [items, more] = [[...items, ...page], rest];
      }
      if (attempt !== latest) return;
      shown = [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];
      const elements = rows(shown, row);
      arrange(list, group?.(elements, shown) ?? elements);
      drawn?.(shown);
      if (footing === (footing = `${shown.length > 0} ${more}`)) return;
      const showMore = () => ((wanted = shown.length + 1), load(shown));
      const end = shown.length === 0 ? nothing() : more === true ? action("Show more", showMore) : more && h("p", "muted", more);
      arrange(foot, end instanceof Element ? [end] : []);
    } catch (error) {
      if (attempt === latest && footing !== (footing = messageOf(error))) fill(foot, failure(error, () => load([])));
    }
  }
  const refresh = () => load([]);
  if (signal) whenStale(refresh, signal);
  refresh();
  return { element: h("div", {}, list, foot), refresh, reload: () => (([rows, wanted, footing] = [memo(), 1, ""]), refresh()) };
}

/** For a search, which has one page. @template T @param {T[]} items @returns {[T[], string]} */
export const bestOf = (items) => [items, items.length === pageSize ? `These are the best ${pageSize}. Add a word to find others.` : ""];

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
