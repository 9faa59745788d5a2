import { get } from "./api.js";
import { arrange, h, href, memo } from "./dom.js";
import { capitalised, counted, dollars, extent, time, visible } from "./format.js";
import { listing } from "./listing.js";
import { readdress } from "./live.js";
import { conversationLink, titleOf } from "./titles.js";
import { badge, empty, facts, fold, page, pageOf, pageSize, pagedList, searchBox, tabs } from "./widgets.js";
import { plainly, ruleName, withoutAdvice } from "./wording.js";

/** @param {string} tab @param {...Child} content */
export const activityPage = (tab, ...content) =>
  page("Activity", "Every action, refusal and change.", tabs(tab, ["timeline", "changes", "running", "held"]), ...content);

/** @param {AuditRecord} record */
function entry({ id, time: when, tool, target, outcome, rule, reason, allowed_by, approver, tokens, micro_usd }) {
  const why = () => plainly(visible(withoutAdvice(reason)));
  const summary = [
    time(when), h("span", "tool", visible(tool)),
    target ? h("span", "target", visible(target.slice(0, 200))) : h("span", "target prose", why()),
    badge(outcome, { refused: "bad", approved: "warn", allowed: "good" }[outcome]),
  ];
  return fold(`record ${outcome}`, summary, () => [
    target && listing(target), reason && h("p", { title: visible(reason) }, why()),
    allowed_by && h("p", {}, `Allowed by ${visible(allowed_by)}`),
    facts(`Record ${id}`, ruleName(rule), approver && `Answered by ${visible(approver)}`, tokens > 0 && counted(tokens, "token"), micro_usd > 0 && dollars(micro_usd)),
  ]).element;
}

/** @param {Visit} visit */
export function timelineView({ query, signal }) {
  const filter = Object.fromEntries(query);
  const cards = memo();
  /** @type {Change[]} */
  let changes = [];

  /** A turn's records share a card, in the order in which they happened. @param {HTMLElement[]} entries @param {AuditRecord[]} records */
  function group(entries, records) {
    const starts = records.flatMap((record, i) => (record.turn === records[i - 1]?.turn ? [] : [i]));
    const heads = starts.map((start, i) => {
      const { turn, conversation, name, from } = records[start], change = changes.find((other) => other.turn === turn);
      return { first: records[(starts[i + 1] ?? records.length) - 1].id, turn, conversation, name, from, change };
    });
    const drawn = cards(heads, ({ conversation, name, from, change }) => h("li", "card", h("header", {},
      h("h2", {}, conversation ? conversationLink(conversation) : "Outside a conversation"), facts(name && visible(name), visible(from)),
      change && h("a", { class: "button", href: href(["changes", change.turn]) }, change.undone ? "Undone" : extent(change.files, change.outside) + (change.outside ? "" : " changed")))));
    drawn.forEach((card, i) => arrange(card, [card.children[0], ...entries.slice(starts[i], starts[i + 1]).reverse()]));
    return drawn;
  }

  const list = pagedList({
    read: async (/** @type {AuditRecord[]} */ shown) => {
      const since = Number(filter.hours) ? new Date(Date.now() - Number(filter.hours) * 36e5).toISOString() : "";
      const [{ records }] = await Promise.all([
        get("api/audit", { ...filter, since, before: shown.at(-1)?.id, limit: pageSize }, signal),
        shown.length === 0 && get("api/changes", {}, signal).then((answer) => (changes = answer.changes), () => {}),
      ]);
      return pageOf(records);
    },
    row: entry, group, signal,
    nothing: () => Object.values(filter).some(Boolean)
      ? empty("search", "No record matches", "Try fewer filters. A turn that used no tool leaves no record.")
      : empty("activity", "Nothing has happened yet", "Each action is recorded here before it takes effect."),
  }, "timeline");

  /** @param {string} name @returns {(value: string) => void} */
  const setting = (name) => (value) => {
    filter[name] = value;
    readdress(href(["timeline"], filter));
    list.reload();
  };
  /** @param {string} name @param {string} label @param {string[][]} options */
  function choice(name, label, options) {
    const select = h("select", { "aria-label": label }, options.map(([value, text]) => h("option", { value, selected: value === filter[name] }, text)));
    select.onchange = () => setting(name)(select.value);
    return select;
  }
  const outcomes = ["allowed", "approved", "refused", "noted"].map((outcome) => [outcome, capitalised(outcome)]);

  return activityPage("timeline",
    h("div", "filters",
      searchBox("Search the records", setting("search"), filter.search),
      searchBox("Tool", setting("tool"), filter.tool), searchBox("Sender", setting("from"), filter.from),
      choice("outcome", "Outcome", [["", "Any outcome"], ...outcomes]),
      choice("hours", "Time", [["", "Any time"], ["1", "Last hour"], ["24", "Last 24 hours"], ["168", "Last 7 days"]])),
    filter.conversation && h("p", "callout", h("span", {}, "Only “", titleOf(filter.conversation), "”. ", h("a", { href: href(["timeline"]) }, "Show all"))),
    list.element);
}
