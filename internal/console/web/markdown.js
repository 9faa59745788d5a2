import { call } from "./api.js";
import { h, oneAtATime, pause } from "./dom.js";
import { action, toast } from "./widgets.js";

const plainKinds = new Set(["p", "blockquote", "hr", "ul", "strong", "em", "del", "code", "thead", "tbody", "tr"]);

/** Each block runs in the direction of its own script. @param {MarkdownNode} node */
export function renderBlock(node) {
  const block = render(node);
  if (typeof block !== "string" && node.kind !== "pre") block.dir = "auto";
  return block;
}

/** @param {MarkdownNode} node @returns {HTMLElement | string} */
function render({ kind = "", text = "", detail = "", children }) {
  const content = children?.map(render) ?? [text];
  if (plainKinds.has(kind)) return h(/** @type {"p"} */ (kind), {}, content);
  // The page's own headings come first in the outline.
  if (/^h[1-6]$/.test(kind)) return h("div", { class: kind, role: "heading", "aria-level": 2 }, content);
  switch (kind) {
    case "a":
      return h("a", { href: /^(https?|mailto):/i.test(detail) && detail, title: detail, target: "_blank", rel: "noopener noreferrer" }, content);
    case "ol":
      return h("ol", { start: detail }, content);
    case "li":
      return h("li", detail && "task", detail && h("input", { type: "checkbox", disabled: true, checked: detail === "completed", "aria-label": "Done" }), content);
    case "th":
    case "td":
      return h(kind, { "data-align": detail }, content);
    case "table":
      return h("div", { class: "table", tabindex: 0 }, h("table", {}, content));
    case "pre":
      return h("div", "code", h("div", "code-head", h("span", {}, detail), copyButton(text)), h("pre", { tabindex: 0 }, text));
  }
  return children ? h("span", {}, content) : text;
}

/** A page that is served over plain HTTP on a LAN has no clipboard. @param {string} text */
const copyButton = (text) => navigator.clipboard && action("Copy", () => navigator.clipboard.writeText(text).then(() => toast("Copied.")), "quiet");

// Up to smallTail characters are parsed again whenever text arrives. A longer block is parsed when it has
// grown by a quarter, which keeps the work linear, and until then its new text shows as it is.
const smallTail = 8000, growth = 1.25, betweenParses = 50;

/** A reply that is being written. Only its last blocks are ever parsed and drawn again. */
export class Draft {
  #open = h("div");
  element = h("div", { class: "reply draft", "aria-busy": "true" }, this.#open);
  #tail = "";
  /** How much of the tail is drawn as Markdown. */
  #parsed = 0;
  /** @type {HTMLElement | undefined} */
  #unparsed;
  #unparsedLength = 0;

  /** @param {string} text */
  append(text) {
    this.#tail += text;
    if (this.#parsed > smallTail) this.#showUnparsed(text);
    this.#update();
  }

  /** @param {string} text */
  #showUnparsed(text) {
    // The browser lays out a whole element again when it grows, so none grows far.
    if (!this.#unparsed || this.#unparsedLength > smallTail) {
      const code = this.#open.lastElementChild?.querySelector(":scope > pre");
      this.#unparsed = (code ?? this.#open).appendChild(h("span", "unparsed"));
      this.#unparsedLength = 0;
    }
    this.#unparsed.append(text);
    this.#unparsedLength += text.length;
  }

  #update = oneAtATime(async () => {
    const text = this.#tail;
    if (!this.element.isConnected || text.length < (this.#parsed > smallTail ? this.#parsed * growth : this.#parsed + 1)) return;
    /** @type {MarkdownDocument} */
    const { blocks, settled_blocks, settled_lines } = await call("POST", "api/markdown", { body: { text } });
    let settled = 0;
    for (let line = 0; line < settled_lines; line++) settled = text.indexOf("\n", settled) + 1;
    const drawn = blocks.map(renderBlock);
    this.#open.replaceChildren(...drawn.splice(settled_blocks));
    if (drawn.length > 0) this.#open.before(h("div", {}, drawn));
    [this.#tail, this.#parsed, this.#unparsed] = [this.#tail.slice(settled), text.length - settled, undefined];
    if (this.#parsed > smallTail) this.#showUnparsed(this.#tail.slice(this.#parsed));
    await pause(betweenParses);
  });
}
