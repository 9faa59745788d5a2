import { ApiError, call, get } from "./api.js";
import { h } from "./dom.js";
import { time, visible } from "./format.js";
import { diffLines, hunksOf } from "./listing.js";
import { activityPage } from "./timeline.js";
import { conversationLink } from "./titles.js";
import { action, ask, empty, facts, messageOf, pageOf, pageSize, pagedList } from "./widgets.js";

/** @param {Held} held */
async function restore({ id, path }) {
  const subject = visible(path), route = `api/held/${id}/restore`;
  if (!(await ask({ title: "Let this take effect?", subject, text: "It can then act outside the sandbox, with no question." }, "Restore"))) return;
  await call("POST", route).catch(async (error) => {
    if (!(error instanceof ApiError && error.code === "changed_since")) throw error;
    if (await ask({ title: "There is a later edit", text: visible(messageOf(error)) }, "Overwrite it")) await call("POST", `${route}?force=true`);
  });
}

/** @param {Held} held */
async function discard({ id, path }) {
  if (await ask({ title: "Discard this version?", subject: visible(path), text: "It cannot be restored afterwards." }, "Discard")) await call("DELETE", `api/held/${id}`);
}

/** @param {Visit} visit */
export function heldView({ signal }) {
  const list = pagedList({
    read: async (shown) => pageOf(/** @type {Held[]} */ ((await get("api/held", { skip: shown.length, limit: pageSize }, signal)).held)),
    /** Nothing of it is folded or cut short, as in an approval. @returns {HTMLElement} */
    row: (held) => h("li", "card approval",
      h("header", {}, h("h2", {}, h("code", {}, visible(held.path))), facts(held.conversation && conversationLink(held.conversation), time(held.time))),
      h("p", "muted", held.link && "This is a symlink. ", held.instruction ? "The change is in place, and baihu does not obey it." : "It was taken out, since your own tools would run it unasked."),
      held.diff && h("pre", "listing", diffLines(hunksOf(held.diff))),
      h("div", "buttons", action("Restore", () => restore(held).finally(list.refresh)), action("Discard", () => discard(held).finally(list.refresh)))),
    nothing: () => empty("approvals", "Nothing is held", "A hook or an instruction that a command leaves in the workspace waits here until you let it take effect."),
    signal,
  }, "stack");
  return activityPage("held", list.element);
}
