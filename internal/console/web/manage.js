import { call, get, unlessMissing, unpair } from "./api.js";
import { h } from "./dom.js";
import { time, visible } from "./format.js";
import { emit } from "./live.js";
import { action, ask, badge, bestOf, empty, facts, page, pageOf, pageSize, pagedList, searchBox, sliceOf, tabs, toast } from "./widgets.js";

/** @param {string} tab @param {...Child} content */
export const managePage = (tab, ...content) =>
  page("Manage", "What baihu keeps, and who has access.", tabs(tab, ["memory", "schedules", "grants", "clients"]), ...content);

/**
 * A row that can be removed, after a question.
 * @param {{verb: string, noun: string, subject: string, consequence: string, path: string, removed?: () => void, others?: Child[]}} removal
 * @param {...Child} content
 */
export function removable({ verb, noun, subject, consequence, path, removed, others }, ...content) {
  return h("li", {}, h("div", {}, content), h("span", "buttons", others, action(verb, async () => {
    if (!(await ask({ title: `${verb} this ${noun}?`, subject, text: consequence }, verb))) return;
    await call("DELETE", path).catch(unlessMissing);
    if (removed) return removed();
    toast(`The ${noun} is gone.`);
    emit("stale");
  })));
}

/** A list that the gateway sends whole. @param {string} name @param {AbortSignal} signal */
export const whole = (name, signal) => async (/** @type {any[]} */ shown) => sliceOf((await get(`api/${name}`, {}, signal))[name], shown);

/** @param {string} author */
export const byline = (author) => (author === "owner" ? "By you" : `By the ${author}`);

/** @param {Note} note */
const noteRow = ({ id, key, text, author, person, time: when, state }) => removable({
  verb: "Erase", noun: "note", subject: text, consequence: "Every version of it is erased for good. This cannot be undone.", path: `api/notes/${id}`,
  others: [state === "forgotten" && action("Restore", () => call("POST", `api/notes/${id}/restore`).then(() => emit("stale")))],
}, h("p", { dir: "auto" }, text), facts(key && h("code", {}, key), person && `For ${visible(person)}`, byline(author), time(when)));

/** @param {Visit} visit */
export function memoryView({ signal }) {
  let search = "";
  /** @param {Record<string, string>} query @param {Note[]} shown @returns {Promise<Note[]>} */
  const notes = async (query, shown) => (await get("api/notes", { ...query, before: shown.at(-1)?.version, limit: pageSize }, signal)).notes;
  const list = pagedList({
    read: async (/** @type {Note[]} */ shown) => (search ? bestOf(await notes({ search }, [])) : pageOf(await notes({}, shown))),
    row: noteRow, signal,
    nothing: () => search
      ? empty("search", "No note has those words", "Try other words.")
      : empty("manage", "Nothing is remembered yet", "Ask baihu to remember something, or run `baihu memory add`."),
  });
  const forgotten = pagedList({ read: async (/** @type {Note[]} */ shown) => pageOf(await notes({ state: "forgotten" }, shown)), row: noteRow, signal, nothing: () => undefined });
  return managePage("memory", searchBox("Search the notes", (text) => ((search = text), list.reload())),
    h("details", "forgotten", h("summary", {}, "Forgotten by the model, and still stored"), forgotten.element), list.element);
}

/** @param {Visit} visit */
export function grantsView({ signal }) {
  const list = pagedList({
    read: whole("grants", signal), signal,
    row: (/** @type {Grant} */ grant) => removable(
      { verb: "Revoke", noun: "grant", subject: visible(grant.allows), consequence: "baihu will ask again before it does that.", path: `api/grants/${grant.id}` },
      h("p", {}, visible(grant.allows)), facts(h("span", {}, "Since ", time(grant.time)), `In ${grant.workspace}`)),
    nothing: () => empty("approvals", "No standing approvals", "What you answer with “Always” is listed here, and can be revoked."),
  });
  return managePage("grants", list.element);
}

/** @param {Visit} visit */
export function clientsView({ signal }) {
  const list = pagedList({
    read: whole("clients", signal), signal,
    row: (/** @type {PairedClient} */ { id, name, paired, current }) => removable({
      verb: "Revoke", noun: "client", subject: `${name || "From config.toml"} (${id})`, path: `api/clients/${id}`,
      consequence: current ? "This is the browser that you are using. You will need a new code to come back." : "It loses access at once, and needs a new code to come back.",
      removed: current ? unpair : undefined,
    },
    h("p", {}, name || "From config.toml", " ", current && badge("this browser", "good")), facts(h("code", {}, id), paired && h("span", {}, "Paired ", time(paired)))),
    nothing: () => undefined,
  });
  return managePage("clients", list.element);
}
