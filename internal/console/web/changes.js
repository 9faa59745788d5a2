import { ApiError, call, get } from "./api.js";
import { fill, h, href, icon } from "./dom.js";
import { extent, time, visible } from "./format.js";
import { diffLines, hunksOf, listing } from "./listing.js";
import { whenStale } from "./live.js";
import { activityPage } from "./timeline.js";
import { titleOf } from "./titles.js";
import { viewButton } from "./viewer.js";
import { action, ask, badge, empty, facts, fold, messageOf, pageSize, pagedList, sliceOf } from "./widgets.js";

/** @param {Change} change */
const headline = ({ undoes, request, conversation }) =>
  undoes ? "An undo" : request ? h("bdi", {}, request) : conversation ? titleOf(conversation) : "Outside a conversation";

/** @param {Change} change */
const changeFacts = ({ files, outside, time: when, from, conversation }) => facts(extent(files, outside), time(when), visible(from), conversation && h("a", { href: href(["chat", conversation]) }, "Conversation"));

/** @param {Visit} visit */
export function changesView({ path, signal }) {
  if (path[1]) return diffView(path[1], signal);
  return activityPage("changes", pagedList({
    read: async (shown) => sliceOf(/** @type {Change[]} */ ((await get("api/changes", {}, signal)).changes), shown),
    row: (change) => h("li", {},
      h("div", {}, h("p", "clipped", headline(change)), changeFacts(change)),
      change.undone && badge("undone"), h("a", { class: "button", href: href(["changes", change.turn]) }, "Review")),
    nothing: () => empty("undo", "No turn has changed the workspace", "When one does, you can read its diff here and take it back."),
    signal,
  }).element);
}

// The first few files open by themselves.
const openFiles = 10;

/** @param {string} turn @param {AbortSignal} signal */
function diffView(turn, signal) {
  const path = `api/changes/${encodeURIComponent(turn)}`;
  const header = h("header", "change"), outcome = h("div", { role: "status", tabindex: -1 });

  /** @param {string} on_conflict @returns {Promise<void>} */
  async function undo(on_conflict) {
    try {
      /** @type {UndoReport} */
      const { restored, outside, overtaken, kept, uncovered, lost, spared } = await call("POST", `${path}/undo`, { body: { on_conflict } });
      fill(outcome, h("p", "callout good", `${extent(restored, outside?.length)} ${outside ? "taken back" : "restored"}.`,
        overtaken && `\nLeft as they are now: ${some(overtaken)}.`,
        kept && `\nKept as they are, since they have changed again: ${some(kept)}.`, uncovered && `\nNot covered by undo: ${some(uncovered)}.`,
        lost && `\nNot covered by undo, and so not brought back: ${some(lost)}.`, spared && `\nNot removed, since they may be a last copy: ${some(spared)}.`));
      outcome.focus();
      await refreshHeader();
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "changed_since")) throw error;
      const choice = await ask({ title: "There are later edits", text: visible(messageOf(error)) }, "Undo only the rest", "Overwrite them");
      if (choice) await undo(choice === "Overwrite them" ? "overwrite" : "keep");
    }
  }

  let shownHeader = "", opened = 0;
  /** @param {Change} change */
  function showHeader(change) {
    if (shownHeader === (shownHeader = JSON.stringify(change))) return;
    fill(header, h("div", {}, h("h2", "clipped", headline(change)), changeFacts(change)),
      change.undone ? badge("undone") : action([icon("undo"), change.undoes ? "Take this undo back" : "Undo this turn"], () => undo(""), "primary"));
  }
  // The diff is worked out again only if the turn has gone on, or if it could not be read.
  const refreshHeader = whenStale(async () => {
    /** @type {Change | undefined} */
    const change = (await get("api/changes", {}, signal)).changes.find((/** @type {Change} */ other) => other.turn === turn);
    if (change && JSON.stringify(change) !== shownHeader) await files.refresh();
  }, signal);

  const files = pagedList({
    read: async (shown) => {
      /** @type {{change: Change, diffs: FileDiff[], total: number}} */
      const { change, diffs, total } = await get(path, { skip: shown.length, limit: pageSize }, signal);
      showHeader(change);
      return [diffs, shown.length + diffs.length < total];
    },
    row: ({ path, summary, patch }) => {
      const label = [h("code", {}, visible(path)), h("span", "muted", visible(summary))];
      const open = /^(added file|changed|mode)|replaced by file/.test(summary) && viewButton(path, "quiet");
      if (!patch) return h("li", "card", h("p", "file-head", label), open);
      const { element } = fold("file", label, () => [listing(hunksOf(patch), diffLines)]);
      element.open = opened++ < openFiles;
      return h("li", "card", element, open);
    },
    nothing: () => h("p", "muted", "The turn left the workspace as it found it."),
  }, "diffs");
  return activityPage("changes", header, outcome, files.element);
}

/** @param {string[]} paths */
const some = (paths) => visible(paths.slice(0, 10).join(", ")) + (paths.length > 10 ? ` and ${paths.length - 10} more` : "");
