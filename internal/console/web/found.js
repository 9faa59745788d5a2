// Shows where a search has matched.
import { h } from "./dom.js";

/** As long as the text, so that places in it stay true. @param {string} text */
const folded = (text) => text.replace(/[^ -@[-~]/g, (character) => character.normalize("NFD").toLowerCase().charAt(0));

// The index ignores endings, so "running" has found "runs".
const shortestStem = 3;

/** Finds the longest word of a search that the text has, or else the longest start of one. @param {string} text @param {string} search */
function locate(text, search) {
  const within = folded(text), words = folded(search).split(/[^\p{L}\p{N}\p{M}]+/u).filter(Boolean).sort((a, b) => b.length - a.length);
  for (let cut = 0; cut < (words[0]?.length ?? 0); cut++) {
    for (const word of words.filter(({ length }) => cut === 0 || length - cut >= shortestStem).map((whole) => whole.slice(0, whole.length - cut))) {
      const atWordStart = within.search(new RegExp(`\\b${word}`)), start = atWordStart < 0 ? within.indexOf(word) : atWordStart;
      if (start >= 0) return { start, end: start + word.length };
    }
  }
  return undefined;
}

/** Starts near the match, and marks it. @param {string} text @param {string} search */
export function excerpt(text, search) {
  const found = locate(text, search);
  if (!found) return [text];
  const near = text.lastIndexOf(" ", Math.max(found.start - 24, 0)) + 1, from = found.start - near > 60 ? found.start : near;
  return [(from > 0 ? "…" : "") + text.slice(from, found.start), h("mark", {}, text.slice(found.start, found.end)), text.slice(found.end)];
}

/** Marks the match in a drawn message, and returns the mark. @param {Element} message @param {string} search */
export function markIn(message, search) {
  const nodes = [], walker = document.createTreeWalker(message, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) if (!walker.currentNode.parentElement?.closest(".unseen, button")) nodes.push(/** @type {Text} */ (walker.currentNode));
  const found = locate(nodes.map(({ data }) => data).join("\n"), search);
  if (!found) return undefined;
  let offset = 0, index = 0;
  for (; offset + nodes[index].length <= found.start; index++) offset += nodes[index].length + 1;
  const range = new Range(), mark = h("mark");
  range.setStart(nodes[index], found.start - offset);
  range.setEnd(nodes[index], found.end - offset);
  range.surroundContents(mark);
  return mark;
}
