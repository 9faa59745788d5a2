import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { capitalised, counted, dollars, shortDay, time } from "./format.js";
import { whenStale } from "./live.js";
import { badge, facts, failure, page } from "./widgets.js";
import { plainly, withCommands } from "./wording.js";

/** @type {Record<string, string>} */
const meanings = {
  readonly: "It observes, and changes nothing.",
  supervised: "It acts within the allowlists, and asks for the rest.",
  full: "It acts on its own in the sandbox, and never asks.",
  namespaces: "Commands run in Linux namespaces of their own.",
  landlock: "Landlock and seccomp confine commands.",
  seatbelt: "The sandbox of macOS confines commands.",
  none: "Every command needs your approval.",
};

/** @param {string} label @param {Child} value @param {...Child} rest */
const tile = (label, value, ...rest) => h("section", "card tile", h("h2", "label", label), h("p", "value", value), rest);

/** @param {string} label @param {number} used @param {number} cap @param {(amount: number) => string} written */
function gauge(label, used, cap, written) {
  const share = cap > 0 ? Math.min(used / cap, 1) : 1, bar = h("span", share >= 1 ? "bad" : share >= 0.8 ? "warn" : "");
  bar.style.width = `${share * 100}%`;
  return tile(label, h("span", {}, written(used), h("span", "muted", ` of ${written(cap)}`)),
    h("div", { class: "gauge", role: "meter", "aria-label": label, "aria-valuenow": Math.round(share * 100) }, bar),
    share >= 1 && h("p", "muted", "The cap has been reached."));
}

/** @param {Day[]} days */
function plot(days) {
  // With no priced model in use, every bar of cost would be empty.
  const inTokens = days.every((day) => day.micro_usd === 0) && days.some((day) => day.unpriced_tokens > 0);
  /** @param {Day} day */
  const amount = (day) => (inTokens ? day.unpriced_tokens : day.micro_usd);
  /** @param {number} value */
  const written = (value) => (inTokens ? counted(value, "token") : dollars(value));
  /** @param {Day} day */
  const named = (day) => shortDay(new Date(`${day.day}T12:00`));
  const highest = Math.max(...days.map(amount)) || 1e6, magnitude = 10 ** Math.floor(Math.log10(highest));
  const top = magnitude * ([1, 2, 4, 6, 8].find((step) => step * magnitude >= highest) ?? 10);
  const total = `${written(days.reduce((sum, day) => sum + amount(day), 0))} in ${counted(days.length, "day")}`;
  const readout = h("p", { class: "muted", "aria-live": "polite" }, total);

  let picked = days.length;
  /** @param {number} index */
  function pick(index) {
    picked = index;
    [...bars.children].forEach((bar, i) => bar.classList.toggle("picked", i === index));
    readout.textContent = days[index] ? `${named(days[index])}: ${written(amount(days[index]))}` : total;
  }
  const bars = h("div", { class: "bars", tabindex: 0, role: "group", "aria-label": "One bar for each day. The arrow keys read them." }, days.map((day, i) => {
    const bar = h("span");
    bar.style.height = `${(100 * amount(day)) / top}%`;
    return h("div", { onpointerenter: () => pick(i) }, bar);
  }));
  bars.onblur = bars.onmouseleave = () => pick(days.length);
  bars.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) pick(Math.max(0, Math.min(picked + step, days.length - 1)));
  };
  return h("section", "card",
    h("header", {}, h("h2", {}, inTokens ? "Daily tokens" : "Daily cost"), readout),
    h("div", "plot",
      h("div", "scale", [top, top / 2, 0].map((value) => h("span", {}, inTokens ? value.toLocaleString() : dollars(value)))), bars,
      h("div", "days", [days[0], days[days.length >> 1], days[days.length - 1]].map((day) => h("span", {}, named(day))))));
}

/** @param {Status} status @param {Day[]} days */
function overview(status, days) {
  /** @param {number} count */
  const number = (count) => count.toLocaleString();
  const unpriced = status.today.unpriced_tokens;
  const unhealthy = status.parts.filter(({ healthy }) => !healthy);
  return [
    ...unhealthy.map(({ name, detail }) => h("p", "callout bad", h("span", {}, plainly(`${name}: ${detail}`)))),
    h("div", "tiles",
      tile("Autonomy", capitalised(status.level), h("p", "muted", meanings[status.level])),
      tile("Sandbox", capitalised(status.sandbox), status.unconfined
        ? h("p", "warning", `${meanings.none} ${capitalised(status.unconfined)}.`) : h("p", "muted", meanings[status.sandbox])),
      tile("Model", status.model || "Not set", h("p", "muted", status.provider || withCommands("A running Ollama is used, or run `baihu onboard`.")))),
    h("div", "tiles",
      gauge("Actions in the last hour", status.actions_last_hour, status.max_actions_per_hour, number),
      gauge("Spent today", status.today.micro_usd, status.max_cost_per_day_cents * 1e4, dollars),
      unpriced > 0 && gauge("Tokens with no known price, today", unpriced, status.max_tokens_per_day, number)),
    plot(days),
    h("h2", {}, "Health"),
    h("ul", "rows", status.parts.map(({ name, healthy, detail, since }) => h("li", {},
      h("div", {}, h("p", {}, capitalised(name)), facts(detail && h("span", {}, plainly(detail)), h("span", {}, "since ", time(since)))),
      healthy ? badge("healthy", "good") : badge("unhealthy", "bad")))),
    h("p", "muted", "The workspace is ", h("code", {}, status.workspace), ". Settings are changed in ", h("code", {}, status.config), ", never from here."),
  ];
}

/** @param {Visit} visit */
export function overviewView({ signal }) {
  const content = h("div", "stack", h("p", "loading", "Loading…"));
  let shown = "";
  const refresh = whenStale(async () => {
    try {
      const [status, { days }] = await Promise.all([get("api/status", {}, signal), get("api/spending", {}, signal)]);
      // Drawing it again would take the keyboard's place in the plot.
      if (shown !== (shown = JSON.stringify([status, days]))) fill(content, overview(status, days));
    } catch (error) {
      shown = "";
      fill(content, failure(error, refresh));
    }
  }, signal);
  refresh();
  return page("Overview", "What is in force, and what has been used.", content);
}
