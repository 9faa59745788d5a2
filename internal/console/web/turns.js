import { arrange, fill, h, memo } from "./dom.js";
import { whenKept } from "./kept.js";
import { isConnected, on } from "./live.js";
import { fileChip } from "./messages.js";
import { lineOf, sentTo } from "./outbox.js";
import { failure } from "./widgets.js";

/** @param {Sent} sent @param {number | string | undefined} progress that of its line, if it is the one that is going */
function standing({ turn, withdrawn, files }, progress) {
  if (typeof progress === "string") return `${progress} This is tried again by itself.`;
  if (withdrawn) return "Taking it back…";
  if (turn) return "Waiting for baihu’s next step";
  return files.length > 0 ? h("label", {}, "Sending… ", h("progress", { value: progress ?? 0 })) : "Sending…";
}

/**
 * Shows what comes after a conversation's last message: the turn that runs, and the messages that wait.
 * @param {string} name @param {(busy: boolean) => void} setBusy @param {AbortSignal} signal
 */
export function turnState(name, setBusy, signal) {
  const element = h("div", { class: "turns", role: "status" }), working = h("p", "working", "Working…");
  const bubbles = memo(), remarks = memo();
  /** @type {Map<number, Turn>} */
  const turns = new Map();

  function show() {
    const all = [...turns.values()].sort((a, b) => a.id - b.id), own = sentTo(name);
    // While the gateway cannot be reached, nothing is known of what runs.
    const unfinished = all.filter(({ state }) => state !== "done" && isConnected());
    const running = unfinished.filter(({ state }) => state === "running"), going = own.find(({ turn }) => !turn);
    const others = going ? 0 : unfinished.slice(1).filter(({ id, state }) => state === "waiting" && !own.some(({ turn }) => turn === id)).length;
    const waiting = bubbles(own.map(({ key, text, files }) => ({ key, text, files })), ({ text, files }) => h("div", "question",
      text && h("p", "bubble", text), h("div", "files", files.map((file) => fileChip(file.name, file.size))), h("p", "notice")));
    // The conversation is about to take one whose turn has begun.
    const begun = own.filter(({ turn }) => running.some(({ id }) => id === turn)).length;
    own.forEach((sent, i) => fill(/** @type {Element} */ (waiting[i].lastElementChild), i >= begun && standing(sent, sent === going ? lineOf(name).progress : undefined)));
    // Any other failure is shown with the conversation's messages.
    const last = all.at(-1), refused = !last?.message && own.length === 0 && last?.result?.failure;
    arrange(element, [
      ...waiting.slice(0, begun), ...(running.length > 0 ? [working] : []), ...waiting.slice(begun),
      ...remarks([others, refused && refused.code !== "stopped" && refused].flatMap((remark) => remark || []), (remark) => typeof remark === "number"
        ? h("p", "notice", `${remark} more from elsewhere will follow.`) : failure([remark.message, remark.hint].filter(Boolean).join("\n"))),
    ]);
    setBusy(unfinished.length + own.length > 0);
  }

  on("ready", () => turns.clear(), signal);
  on("turn", (turn) => turn.conversation === name && turns.set(turn.id, turn), signal);
  for (const happening of /** @type {const} */ (["caughtUp", "connected", "uploading"])) on(happening, show, signal);
  whenKept(show, signal);
  show();
  return element;
}
