import { call, get, unpair } from "./api.js";
import { h } from "./dom.js";
import { time, visible } from "./format.js";
import { action, ask, badge, empty, facts, page, pageOf, pageSize, pagedList, removeKeepingFocus, searchBox, sliceOf, tabs, toast } from "./widgets.js";

/** @param {string} tab @param {...Child} content */
const managePage = (tab, ...content) =>
  page("Manage", "What baihu keeps, and who has access.", tabs(tab, ["memory", "schedules", "grants", "clients"]), ...content);

/**
 * A row that can be removed, after a question.
 * @param {{verb: string, noun: string, consequence: string, path: string, emptied: () => void, removed?: () => void}} removal
 * @param {...Child} content
 */
function removable({ verb, noun, consequence, path, emptied, removed }, ...content) {
  const row = h("li", {}, h("div", {}, content));
  row.append(action(verb, async () => {
    if (!(await ask(`${verb} this ${noun}?`, consequence, verb))) return;
    await call("DELETE", path);
    if (removed) return removed();
    const wasLast = row.parentElement?.children.length === 1;
    removeKeepingFocus(row);
    toast(`The ${noun} is gone.`);
    if (wasLast) emptied();
  }));
  return row;
}

/** A list that the gateway sends whole. @param {string} name @param {AbortSignal} signal */
const whole = (name, signal) => async (/** @type {any[]} */ shown) =>
  sliceOf((await get(`api/${name}`, {}, signal))[name].filter((/** @type {{id: unknown}} */ { id }) => !shown.some((item) => item.id === id)), []);

/** @param {string} author */
const byline = (author) => (author === "owner" ? "By you" : `By the ${author}`);

/** @param {Visit} visit */
export function memoryView({ signal }) {
  let search = "";
  const list = pagedList({
    read: async (shown) => {
      /** @type {Note[]} */
      const notes = (await get("api/notes", { search, before: shown.at(-1)?.version, limit: pageSize }, signal)).notes;
      return search ? [notes, false] : pageOf(notes);
    },
    /** @returns {Child} */
    row: (/** @type {Note} */ note) => removable(
      { verb: "Erase", noun: "note", consequence: "Every version of it is erased for good. This cannot be undone.", path: `api/notes/${note.id}`, emptied: list.reload },
      h("p", {}, note.text), facts(note.key && h("code", {}, note.key), byline(note.author), time(note.time))),
    nothing: () => search
      ? empty("search", "No note has those words", "Try other words.")
      : empty("manage", "Nothing is remembered yet", "Ask baihu to remember something, or run `baihu memory add`."),
  });
  return managePage("memory", searchBox("Search the notes", (text) => ((search = text), list.reload())), list.element);
}

/** @param {Visit} visit */
export function schedulesView({ signal }) {
  const list = pagedList({
    read: whole("schedules", signal),
    /** @returns {Child} */
    row: (/** @type {Schedule} */ { id, kind, text, when, next, to, author, last_run: run }) => removable(
      { verb: "Remove", noun: "schedule", consequence: "It will not run again. A run that is under way goes on.", path: `api/schedules/${id}`, emptied: list.reload },
      h("p", {}, badge(kind), " ", kind === "command" ? h("code", {}, visible(text)) : text),
      facts(when, h("span", {}, "Next ", time(next)), to && `To ${to.channel} ${to.chat}`, byline(author)),
      run && facts(h("span", {}, "Last run ", time(run.started), `: ${run.outcome}`), run.delivery_error && `Not delivered: ${run.delivery_error}`, run.output.slice(0, 200))),
    nothing: () => empty("clock", "Nothing is scheduled", "Ask baihu to remind you of something, or run `baihu cron add`."),
  });
  return managePage("schedules", list.element);
}

/** @param {Visit} visit */
export function grantsView({ signal }) {
  const list = pagedList({
    read: whole("grants", signal),
    /** @returns {Child} */
    row: (/** @type {Grant} */ grant) => removable(
      { verb: "Revoke", noun: "grant", consequence: `baihu will ask again before this: ${visible(grant.allows)}`, path: `api/grants/${grant.id}`, emptied: list.reload },
      h("p", {}, visible(grant.allows)), facts(h("span", {}, "Since ", time(grant.time)), `In ${grant.workspace}`)),
    nothing: () => empty("approvals", "No standing approvals", "What you answer with “Always” is listed here, and can be revoked."),
  });
  return managePage("grants", list.element);
}

/** @param {Visit} visit */
export function clientsView({ signal }) {
  const list = pagedList({
    read: whole("clients", signal),
    /** @returns {Child} */
    row: (/** @type {PairedClient} */ { id, name, paired, current }) => removable({
      verb: "Revoke", noun: "client", path: `api/clients/${id}`, emptied: list.reload,
      consequence: current ? "This is the browser that you are using. You will need a new code to come back." : "It loses access at once, and needs a new code to come back.",
      removed: current ? unpair : undefined,
    },
    h("p", {}, name || "From config.toml", " ", current && badge("this browser", "good")), facts(h("code", {}, id), paired && h("span", {}, "Paired ", time(paired)))),
    nothing: () => undefined,
  });
  return managePage("clients", list.element);
}
