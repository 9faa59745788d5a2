import { call, conversationPath, randomName } from "./api.js";
import { fill, h, iconButton } from "./dom.js";
import { bytes } from "./format.js";
import { fileChip } from "./messages.js";
import { failure } from "./widgets.js";

// In base64 this much stays below the gateway's 64 MiB.
const mostBytes = 48e6;
const imageTypes = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** @param {File} file @returns {Promise<string>} */
const dataURL = (file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve(String(reader.result));
  reader.onerror = () => reject(new Error(`“${file.name}” could not be read. Is it a folder?`));
  reader.readAsDataURL(file.slice(0, file.size, "application/octet-stream"));
});

/** @param {string} text @param {File[]} attached */
async function messageOf(text, attached) {
  const total = attached.reduce((sum, file) => sum + file.size, 0);
  if (total > mostBytes) throw new Error(`These files are ${bytes(total)}, and a message takes ${bytes(mostBytes)}. Put larger ones in the workspace.`);
  const images = [], files = [];
  for (const file of attached) {
    const url = await dataURL(file);
    if (imageTypes.includes(file.type)) images.push(url);
    else files.push({ name: file.name, data: url.split(",")[1] ?? "" });
  }
  return { text, images, files };
}

/** @param {string} name @param {(turn: Turn, text: string) => void} sent */
export function composer(name, sent) {
  const draftKey = `draft ${name}`;
  const input = h("textarea", { rows: 1, placeholder: "Message baihu", "aria-label": "Message" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const chips = h("div", "files"), problem = h("div");
  const sendButton = iconButton("send", "Send", send, "primary");
  const stopButton = iconButton("stop", "Stop", () => call("POST", `${conversationPath(name)}/stop`).catch((error) => fill(problem, failure(error))), "stop");
  /** @type {File[]} */
  let files = [];
  // It stays the same until the message does, so trying again after a dropped connection cannot send it twice.
  let key = "";

  function changed() {
    key = randomName();
    input.style.height = "auto";
    input.style.height = `${input.scrollHeight}px`;
    try {
      sessionStorage.setItem(draftKey, input.value);
    } catch {
      sessionStorage.removeItem(draftKey); // It is too long to keep across a reload.
    }
  }

  /** @param {File[]} list */
  function setFiles(list) {
    files = list;
    fill(chips, files.map((file) => fileChip(file.name, file.size,
      iconButton("close", `Remove ${file.name}`, () => (setFiles(files.filter((other) => other !== file)), input.focus())))));
    changed();
  }

  /** @param {Event} event @param {FileList | null | undefined} list */
  function attach(event, list) {
    if (!list?.length) return;
    event.preventDefault();
    setFiles([...files, ...list]);
  }

  async function send() {
    const text = input.value, attached = files;
    if (sendButton.disabled || (!text.trim() && attached.length === 0)) return;
    sendButton.disabled = true;
    try {
      const headers = { "Idempotency-Key": key };
      const turn = await call("POST", `${conversationPath(name)}/messages`, { headers, body: await messageOf(text, attached) });
      // What was typed while it went stays.
      if (input.value.startsWith(text)) input.value = input.value.slice(text.length);
      setFiles(files.filter((file) => !attached.includes(file)));
      fill(problem);
      sent(turn, text);
    } catch (error) {
      fill(problem, failure(error));
    }
    sendButton.disabled = false;
  }

  input.value = sessionStorage.getItem(draftKey) ?? "";
  input.oninput = changed;
  input.onkeydown = (event) => {
    // A phone's keyboard has no Shift+Enter, and an input method uses Enter to pick a word.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    send();
  };
  // A spreadsheet's cells come as text and as a picture of it.
  input.addEventListener("paste", (event) => event.clipboardData?.types.includes("text/plain") || attach(event, event.clipboardData?.files));
  picker.onchange = (event) => (attach(event, picker.files), (picker.value = ""));
  stopButton.hidden = true;
  queueMicrotask(changed);
  return {
    element: h("div", "composer column", problem,
      h("div", "box", chips, h("div", "entry", iconButton("attach", "Attach files", () => picker.click()), picker, input, stopButton, sendButton))),
    input, attach,
    /** @param {boolean} busy */
    setBusy(busy) {
      if (!busy && document.activeElement === stopButton) input.focus();
      stopButton.hidden = !busy;
    },
    /** Gives back a message that the conversation did not take. @param {string} text */
    restore(text) {
      input.value = [text, input.value].filter(Boolean).join("\n\n");
      changed();
    },
  };
}
