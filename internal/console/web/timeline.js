import { get } from "./api.js";
import { h, href, oneAtATime, pause } from "./dom.js";
import { capitalised, counted, dollars, time, visible } from "./format.js";
import { listing } from "./listing.js";
import { on } from "./live.js";
import { conversationLink, titleOf } from "./titles.js";
import { badge, empty, facts, fold, page, pageOf, pageSize, pagedList, searchBox, tabs } from "./widgets.js";

/** @param {string} tab @param {...Child} content */
export const activityPage = (tab, ...content) =>
  page("Activity", "Every action, refusal and change.", tabs(tab, ["timeline", "changes"]), ...content);

/** @param {AuditRecord} record */
function entry({ id, time: when, tool, target, outcome, rule, reason, allowed_by, approver, tokens, micro_usd }) {
  const summary = [
    time(when), h("span", "tool", visible(tool)),
    target ? h("span", "target", visible(target.slice(0, 200))) : h("span", "target prose", reason),
    badge(outcome, { refused: "bad", approved: "warn", allowed: "good" }[outcome]),
  ];
  return fold(`record ${outcome}`, summary, () => [
    target && listing(target), reason && h("p", {}, visible(reason)),
    allowed_by && h("p", {}, `Allowed by ${visible(allowed_by)}`),
    facts(`Record ${id}`, rule && `Rule ${rule}`, approver && `Answered by ${visible(approver)}`, tokens > 0 && counted(tokens, "token"), micro_usd > 0 && dollars(micro_usd)),
  ]).element;
}

/** @param {Visit} visit */
export function timelineView({ query, signal }) {
  const filter = Object.fromEntries(query);
  const readChanges = () => get("api/changes", {}, signal).then(({ changes }) => /** @type {Change[]} */ (changes), () => []);
  let changes = readChanges();

  /** Records come newest first, and each turn's are drawn in the order that they happened. @param {AuditRecord} record @param {HTMLElement} list */
  function row(record, list) {
    const last = list.lastElementChild;
    if (last instanceof HTMLElement && last.dataset.turn === record.turn) return void last.firstElementChild?.after(entry(record));
    const header = h("header", {}, h("h2", {}, record.conversation ? conversationLink(record.conversation) : "Outside a conversation"), facts(record.name && visible(record.name), visible(record.from)));
    changes.then((all) => {
      const change = all.find(({ turn }) => turn === record.turn);
      if (change) header.append(h("a", { class: "button", href: href(["changes", change.turn]) }, change.undone ? "Undone" : `${counted(change.files, "path")} changed`));
    });
    return h("li", { class: "card", "data-turn": record.turn }, header, entry(record));
  }

  const list = pagedList({
    read: async (shown) => {
      const since = Number(filter.hours) ? new Date(Date.now() - Number(filter.hours) * 36e5).toISOString() : "";
      return pageOf((await get("api/audit", { ...filter, since, before: shown.at(-1)?.id, limit: pageSize }, signal)).records);
    },
    row,
    nothing: () => Object.values(filter).some(Boolean)
      ? empty("search", "No record matches", "Try fewer filters. A turn that used no tool leaves no record.")
      : empty("activity", "Nothing has happened yet", "Each action is recorded here before it takes effect."),
  }, "timeline");

  /** @param {string} name @returns {(value: string) => void} */
  const setting = (name) => (value) => {
    filter[name] = value;
    history.replaceState(null, "", href(["timeline"], filter));
    list.reload();
  };
  /** @param {string} name @param {string} label @param {string[][]} options */
  function choice(name, label, options) {
    const select = h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value, selected: value === filter[name] }, text)));
    select.onchange = () => setting(name)(select.value);
    return select;
  }
  const outcomes = ["allowed", "approved", "refused", "noted"].map((outcome) => [outcome, capitalised(outcome)]);

  const refresh = oneAtATime(async () => {
    // A list that is being read stays as it is.
    if (list.isOnFirstPage() && !list.element.querySelector("[open], :focus")) {
      changes = readChanges();
      await list.reload();
    }
    await pause(1000);
  });
  on("turn", ({ state }) => state === "done" && refresh(), signal);
  return activityPage("timeline",
    h("div", "filters",
      searchBox("Search the records", setting("search"), filter.search),
      searchBox("Tool", setting("tool"), filter.tool), searchBox("Sender", setting("from"), filter.from),
      choice("outcome", "Outcome", [["", "Any outcome"], ...outcomes]),
      choice("hours", "Time", [["", "Any time"], ["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"]])),
    filter.conversation && h("p", "callout", h("span", {}, "Only “", titleOf(filter.conversation), "”. ", h("a", { href: href(["timeline"]) }, "Show all"))),
    list.element);
}
