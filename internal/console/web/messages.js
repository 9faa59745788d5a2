import { conversationPath, request } from "./api.js";
import { fill, h, href, icon } from "./dom.js";
import { bytes, visible } from "./format.js";
import { diffLines, hunksOf, listing } from "./listing.js";
import { renderBlock } from "./markdown.js";
import { viewButton } from "./viewer.js";
import { badge, failure, fold } from "./widgets.js";
import { plainly } from "./wording.js";

/** @param {string} name @param {number} size @param {Child} [button] */
export const fileChip = (name, size, button) => h("span", "chip", icon("file"), h("span", "name", visible(name)), h("span", "muted", bytes(size)), button);

/** An image needs the token, so the page fetches it. @param {string} path */
function picture(path) {
  const image = h("img", { alt: "An attached image" });
  image.onload = image.onerror = () => URL.revokeObjectURL(image.src);
  request("GET", path).then((response) => response.blob()).then((blob) => (image.src = URL.createObjectURL(blob)), () => image.replaceWith(image.alt));
  return image;
}

/** @param {string} conversation @param {Message} message */
const pictures = (conversation, { id, images = 0 }) => Array.from({ length: images }, (_, i) => picture(`${conversationPath(conversation)}/messages/${id}/images/${i}`));

/** @param {string} conversation @param {Message} message */
function question(conversation, message) {
  const { text, attached = "" } = message;
  if (!text && attached.startsWith("[baihu: a helper in the background has ended.")) return h("p", "notice", "A helper reports:");
  /** @type {Child[]} */
  const files = pictures(conversation, message);
  const rest = attached.replace(/^\[attached file, saved as (.*) \((\d+) bytes\)\]$/gm, (_, path, size) => (files.push(fileChip(path, Number(size), viewButton(path, "quiet"))), "")).trim();
  // Text that the owner did not type, such as a webhook's, must not look as if they had.
  const untyped = rest && fold("call", [h("span", "tool", "Attached text"), h("span", "target", rest.slice(0, 200))], () => [listing(rest)]).element;
  return h("div", "question", text && h("p", "bubble", text), files.length > 0 && h("div", "files", files), untyped);
}

/** @param {string} text a model's arguments, which need not be JSON @returns {[string, string][]} */
function argumentsOf(text) {
  try {
    return Object.entries(JSON.parse(text)).map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
  } catch {
    return [["arguments", text]];
  }
}

const outputLines = 12;

/** @param {string} conversation @param {ToolCall} call */
function toolCall(conversation, call) {
  const given = argumentsOf(call.arguments), state = h("span");
  const main = given.find(([name]) => ["command", "pattern", "url", "query", "path"].includes(name)) ?? given[0];
  /** @type {Message | undefined} */
  let result;
  let diff = "";
  const path = ["file_write", "file_edit"].includes(call.name) && given.find(([name]) => name === "path")?.[1], output = h("pre", "listing output");
  /** @param {string} name @param {Node} content */
  const labelled = (name, content) => h("div", {}, h("p", "label", name), content);
  const { element, refresh } = fold("call pending", [h("span", "tool", visible(call.name)), h("span", "target", visible(main?.[1].slice(0, 200) ?? "")), state], () => [
    ...given.map(([name, value]) => labelled(name, listing(value))),
    diff && labelled("change", listing(hunksOf(diff), diffLines)),
    result && labelled("what the model was told", listing(result.text || "(nothing)")),
    ...(result ? pictures(conversation, result) : []),
    path && result && !result.failed && h("div", {}, viewButton(path)),
  ]);
  return {
    element,
    /** Only a live event has the diff. @param {string} patch */
    setDiff: (patch) => (diff = patch),
    isRunning: () => !result,
    /** @param {string} text the end of what it has printed */
    showOutput(text) {
      fill(output, h("span", {}, visible(text.trimEnd().split("\n").slice(-outputLines).join("\n"))));
      element.after(output);
    },
    /** @param {Message} message */
    finish(message) {
      output.remove();
      result = message;
      element.classList.remove("pending");
      fill(state, message.failed && badge("failed", "bad"));
      refresh();
    },
  };
}

/** The commands that a notice gives for held files are a view here. @param {string} text */
export const noticeOf = (text, kind = "") => h("p", `notice ${kind}`,
  text.startsWith("the owner can see what is held") ? h("a", { href: href(["held"]) }, "See what is held") : plainly(text));

/** What baihu itself had to say at the end of a turn. @param {Ending} ending */
export const endingOf = ({ message, notices, failure: cause }) => h("div", { class: "ending", "data-after": message },
  notices?.split("\n").map((text) => noticeOf(text)), cause === "stopped" ? h("p", "notice", "Stopped.") : cause && failure(cause));

/** Draws a run of messages in order, and puts each tool's result with its call. */
export class Thread {
  /** The calls of the latest reply. @type {Map<string, ReturnType<typeof toolCall>>} */
  calls = new Map();
  /** Results whose calls are on an earlier page. @type {Message[]} */
  orphans = [];

  /** @param {string} conversation */
  constructor(conversation) {
    this.conversation = conversation;
  }

  /** Commands run one after another. @param {string} text */
  showOutput(text) {
    [...this.calls.values()].find((call) => call.isRunning())?.showOutput(text);
  }

  /** @param {Message} message */
  draw(message) {
    const ending = message.ending ? [endingOf(message.ending)] : [];
    if (message.role === "tool") {
      const call = this.calls.get(message.call_id ?? "");
      if (call) call.finish(message);
      else this.orphans.push({ ...message, ending: undefined });
      return ending;
    }
    this.calls = new Map(message.calls?.map((call) => [call.id, toolCall(this.conversation, call)]));
    // What stands in for an answer that never came is for the model alone.
    if (message.role !== "user" && !message.blocks && !message.calls) return ending;
    const element = message.role === "user"
      ? question(this.conversation, message)
      : h("div", "answer", message.blocks && h("div", "reply", message.blocks.map(renderBlock)), [...this.calls.values()].map((call) => call.element));
    element.dataset.id = String(message.id);
    element.prepend(h("span", "unseen", message.role === "user" ? "Message:" : "baihu:"));
    return [element, ...ending];
  }
}
