import { call, get } from "./api.js";
import { arrange, fill, h, memo } from "./dom.js";
import { time, visible } from "./format.js";
import { emit, on, whenStale } from "./live.js";
import { activityPage } from "./timeline.js";
import { conversationLink } from "./titles.js";
import { action, empty, facts, failure } from "./widgets.js";

// No event tells of a job's output or of its end.
const betweenLooks = 2000, outputLines = 12;

/** @param {string | undefined} conversation @param {AbortSignal} signal @param {(count: number, error?: unknown) => void} [read] */
function jobList(conversation, signal, read) {
  const list = h("ul", "rows running"), rows = memo();
  let timer = 0;
  const refresh = whenStale(async () => {
    clearTimeout(timer);
    try {
      /** @type {Job[]} */
      const jobs = (await get("api/jobs", {}, signal)).jobs.filter((/** @type {Job} */ job) => !conversation || job.conversation === conversation);
      const drawn = rows(jobs.map(({ output, ...job }) => job), ({ id, kind, command, started, conversation: name }) => h("li", {},
        h("div", {}, h("p", {}, h(kind === "command" ? "code" : "bdi", {}, visible(command))),
          facts(`Job ${id}`, h("span", {}, "Since ", time(started)), !conversation && name && kind !== "schedule" && conversationLink(name)), h("pre", "listing output")),
        action(`Stop the ${{ helper: "helper", schedule: "run" }[kind] ?? "job"}`, () => call("DELETE", `api/jobs/${id}`).finally(() => emit("stale")))));
      jobs.forEach(({ output }, i) => {
        const shown = /** @type {Element} */ (drawn[i].querySelector("pre")), text = visible(output?.trimEnd().split("\n").slice(-outputLines).join("\n") ?? "");
        if (shown.textContent !== text) fill(shown, text && h("span", {}, text));
      });
      arrange(list, drawn);
      read?.(jobs.length);
      if (jobs.length > 0 || !conversation) timer = setTimeout(() => document.hidden || refresh(), betweenLooks);
    } catch (error) {
      arrange(list, []);
      read?.(0, error);
    }
  }, signal);
  // A helper starts a moment after its call.
  on("call", ({ tool }) => tool === "delegate" && setTimeout(refresh, 300), signal);
  refresh();
  return { list, refresh };
}

/** What a conversation has left running. @param {string} conversation @param {AbortSignal} signal */
export const runningIn = (conversation, signal) => jobList(conversation, signal).list;

/** @param {Visit} visit */
export function runningView({ signal }) {
  const foot = h("div");
  const { list, refresh } = jobList(undefined, signal, (count, error) => fill(foot, error
    ? failure(error, refresh) : count === 0 && empty("clock", "Nothing runs in the background", "Servers, long builds, helpers and scheduled runs are listed here, and can be stopped.")));
  return activityPage("running", list, foot);
}
