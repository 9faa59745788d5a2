// What schedules have to say where no chat is connected.
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { time } from "./format.js";
import { keep, recall } from "./kept.js";
import { whenStale } from "./live.js";
import { badge, facts, pagedList } from "./widgets.js";

/** @param {AbortSignal} [signal] @returns {Promise<Run[]>} */
const results = async (signal) => (await get("api/results", {}, signal)).results;

/** @param {AbortSignal} signal */
export function resultList(signal) {
  const heading = h("h2", { hidden: true }, "Results that went to no chat");
  return [heading, pagedList({
    read: async () => [await results(signal), false], signal, nothing: () => undefined, drawn: ({ length }) => (heading.hidden = length === 0),
    row: (/** @type {Run} */ { job, kind, started, outcome, output }) =>
      h("li", {}, h("div", {}, h("p", { class: "result", dir: "auto" }, output), facts(badge(kind), `Schedule ${job}`, time(started), outcome !== "ok" && outcome))),
  }).element];
}

// A browser that is paired later is not reminded of what is long past.
const remindsFor = 7 * 24 * 3600 * 1000;

/** Shows reminders above every view, until they are dismissed. */
export function reminders() {
  const element = h("div", { class: "reminders", role: "status" });
  let shown = "[]";
  const refresh = whenStale(async () => {
    const all = await results().catch(() => undefined), since = Math.max(recall("reminded")?.until ?? 0, Date.now() - remindsFor);
    const due = all?.filter(({ kind, started }) => kind === "reminder" && Date.parse(started) > since);
    if (!due || shown === (shown = JSON.stringify(due))) return;
    const dismiss = () => (keep("reminded", { until: Date.parse(due[0].started) }), refresh());
    fill(element, due.length > 0 && [
      h("div", { tabindex: 0 }, due.map(({ output, started }) => h("p", {}, h("strong", {}, "Reminder: "), h("bdi", {}, output), " · ", time(started)))),
      h("button", { onclick: dismiss }, "Dismiss")]);
  });
  return element;
}
