import { call } from "./api.js";
import { approvalCards, noConversation } from "./approvals.js";
import { h } from "./dom.js";
import { counted, time, visible } from "./format.js";
import { emit } from "./live.js";
import { byline, managePage, removable, whole } from "./manage.js";
import { resultList } from "./results.js";
import { action, badge, edit, empty, facts, pagedList, toast } from "./widgets.js";
import { plainly, withoutAdvice } from "./wording.js";

/** @param {number} id @param {string} verb @param {AbortSignal} [signal] */
const change = (id, verb, body = {}, signal) => call("POST", `api/schedules/${id}/${verb}`, { body, signal }).finally(() => emit("stale"));

/** Reads a time as the list writes it. @param {string} text */
function timing(text) {
  const search = text.trim().match(/^on mail +(.+)/is)?.[1];
  if (search) return { on_mail: search };
  const [, word, rest, tz] = text.trim().match(/^(?:(every|cron) +)?(.*?)(?: \((.*)\))?$/is) ?? [];
  return { [word?.toLowerCase() ?? "at"]: rest, tz };
}

/** What stays the same is not sent, so that it keeps its next run and its approval. @param {Schedule} schedule */
async function editSchedule({ id, kind, text, when }) {
  const open = new AbortController();
  await edit(`Edit the ${kind}`, [
    { label: "Text", value: text, long: true },
    { label: "When", value: when, help: "Such as `every 2h`, `cron 30 7 * * mon-fri` or, for one run, `tomorrow 9am`." },
  ], async ([newText, newWhen]) => {
    if (!newText.trim() || !newWhen.trim()) throw new Error("A schedule needs a text and a time.");
    if (newText !== text || newWhen !== when) await change(id, "edit", { ...(newText !== text && { text: newText }), ...(newWhen !== when && timing(newWhen)) }, open.signal);
  }, approvalCards(open.signal, noConversation));
  open.abort();
}

/** @param {Schedule} schedule */
function row(schedule) {
  const { id, kind, text, when, on_mail, next, to, author, paused, running, failures = 0, last_run: run } = schedule;
  return removable({
    verb: "Remove", noun: "schedule", subject: `${visible(text)} (${when})`, consequence: "It will not run again. A run that is under way goes on.", path: `api/schedules/${id}`,
    others: [
      action("Edit", () => editSchedule(schedule)), action(paused ? "Resume" : "Pause", () => change(id, paused ? "resume" : "pause")),
      action("Run now", () => change(id, "run").then(() => toast("It is due now."))),
    ],
  },
  h("p", {}, badge(kind), " ", kind === "command" ? h("code", {}, visible(text)) : h("bdi", {}, text), " ", paused && badge("paused", "warn"), running && badge("running", "good")),
  facts(when, !paused && !on_mail && h("span", {}, "Next ", time(next)), to && `To ${to.channel} ${to.chat}`, byline(author), failures > 0 && `${counted(failures, "failure")} in a row`),
  run && facts(h("span", {}, "Last run ", time(run.started), `: ${run.outcome}`), run.delivery_error && `Not delivered: ${run.delivery_error}`,
    run.output && h("bdi", {}, run.outcome === "ok" ? run.output.slice(0, 200) : plainly(withoutAdvice(run.output).slice(0, 200)))));
}

/** @param {Visit} visit */
export const schedulesView = ({ signal }) => managePage("schedules", pagedList({
  read: whole("schedules", signal), row, signal,
  nothing: () => empty("clock", "Nothing is scheduled", "Ask baihu to remind you of something, or run `baihu cron add`."),
}).element, ...resultList(signal));
