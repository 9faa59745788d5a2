import { h, removeKeepingFocus } from "./dom.js";
import { visible } from "./format.js";

/** @param {string} text */
export const plainLines = (text) => [h("span", {}, visible(text))];

/** One element for each run of lines of a kind. @param {string} patch */
export function diffLines(patch) {
  /** @type {{kind: string, text: string}[]} */
  const runs = [];
  for (const line of visible(patch).replace(/\n$/, "").split("\n")) {
    const kind = { "+": "added", "-": "removed", "@": "hunk" }[line.charAt(0)] ?? "";
    const run = runs.at(-1);
    if (run?.kind === kind) run.text += line + "\n";
    else runs.push({ kind, text: line + "\n" });
  }
  return runs.map(({ kind, text }) => h("span", kind, text));
}

/** Leaves out the two lines that name the file. @param {string} patch */
export const hunksOf = (patch) => patch.replace(/^--- .*\n\+\+\+ .*\n/, "");

const linesAtOnce = 200, charactersAtOnce = 20000;

/** Text of any size, of which the page holds only as much as has been asked for. @param {string} text */
export function listing(text, lines = plainLines) {
  const shown = h("pre", "listing"), more = h("button", { class: "more", onclick: showMore });
  let offset = 0;
  function showMore() {
    let piece = text.slice(offset, offset + charactersAtOnce).split("\n", linesAtOnce + 1).join("\n");
    if (offset + piece.length < text.length) piece = piece.slice(0, piece.lastIndexOf("\n") + 1) || piece;
    shown.append(...lines(piece));
    offset += piece.length;
    more.textContent = `Show more (${Math.floor((100 * offset) / text.length)}% shown)`;
    if (offset >= text.length) removeKeepingFocus(more);
  }
  const element = h("div", {}, shown, more);
  showMore();
  return element;
}
