import { fill, h, iconButton } from "./dom.js";
import { draftOf, setDraft } from "./drafts.js";
import { bytes } from "./format.js";
import { dropFile, keepFile, whenKept } from "./kept.js";
import { fileChip } from "./messages.js";
import { messageOf, toast } from "./widgets.js";
import { plainly } from "./wording.js";

// In base64 this much stays below the gateway's 64 MiB.
const mostBytes = 48e6;

/** @param {{size: number}[]} files */
function tooLarge(files) {
  const total = files.reduce((sum, file) => sum + file.size, 0);
  if (total > mostBytes) toast(`These files are ${bytes(total)}, and a message takes ${bytes(mostBytes)}. Put larger ones in the workspace.`);
  return total > mostBytes;
}

/**
 * The box shows its draft, which is kept apart from it.
 * @param {{draftName: () => string, send: (text: string, files: KeptFile[]) => void, stop: () => Promise<unknown>}} chat
 * @param {AbortSignal} signal
 */
export function composer({ draftName, send, stop }, signal) {
  const input = h("textarea", { rows: 1, dir: "auto", placeholder: "Message baihu", "aria-label": "Message" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const chips = h("div", "files"), returned = h("div", { role: "status" });
  const stopButton = iconButton("stop", "Stop", () => stop().catch((error) => toast(`It may not have stopped. ${messageOf(error)}`)), "stop");
  const draft = () => draftOf(draftName());
  /** @param {KeptFile[]} files */
  const save = (files) => setDraft(draftName(), input.value, files);
  let shown = "";

  function show() {
    const { text, files, reasons } = draft();
    if (input.value !== text) input.value = text;
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
    if (shown === (shown = JSON.stringify([files, reasons]))) return;
    fill(returned, reasons.map((reason) => h("p", "callout", h("span", {}, h("strong", {}, "Not sent, and back in the box. "), plainly(reason)))));
    fill(chips, files.map(({ id, name, size }) => fileChip(name, size, iconButton("close", `Remove ${name}`, () => {
      save(draft().files.filter((file) => file.id !== id));
      dropFile(id);
      input.focus();
    }))));
  }

  /** @param {Event} event @param {FileList | null | undefined} list */
  function attach(event, list) {
    if (!list?.length) return;
    event.preventDefault();
    if (!tooLarge([...draft().files, ...list])) save([...draft().files, ...[...list].map(keepFile)]);
  }

  function submit() {
    const { text, files } = draft(), from = draftName();
    if ((!text.trim() && files.length === 0) || tooLarge(files)) return;
    send(text, files);
    setDraft(from, "", []);
  }

  input.oninput = () => save(draft().files);
  input.onkeydown = (event) => {
    // A phone's keyboard has no Shift+Enter, and an input method uses Enter to pick a word.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    submit();
  };
  // A spreadsheet's cells come as text and as a picture of it.
  input.addEventListener("paste", (event) => event.clipboardData?.types.includes("text/plain") || attach(event, event.clipboardData?.files));
  picker.onchange = (event) => (attach(event, picker.files), (picker.value = ""));
  stopButton.hidden = true;
  whenKept(show, signal);
  queueMicrotask(show);
  return {
    element: h("div", "composer column", returned, h("div", "box", chips,
      h("div", "entry", iconButton("attach", "Attach files", () => picker.click()), picker, input, stopButton, iconButton("send", "Send", submit, "primary")))),
    input, attach,
    /** @param {boolean} busy */
    setBusy(busy) {
      if (!busy && document.activeElement === stopButton) input.focus();
      stopButton.hidden = !busy;
    },
  };
}
