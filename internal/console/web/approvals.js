import { call, get } from "./api.js";
import { fill, h, oneAtATime, removeKeepingFocus } from "./dom.js";
import { counted, time } from "./format.js";
import { diffLines } from "./listing.js";
import { emit, isConnected, on } from "./live.js";
import { notifySwitch } from "./notify.js";
import { conversationLink } from "./titles.js";
import { action, badge, empty, facts, failure, messageOf, page } from "./widgets.js";

/** What the gateway gives for the conversation of a question that belongs to none. */
export const noConversation = "schedules";

/** @type {Approval[] | undefined} */
let open;
/** Why they could not be read. */
let fault = "", timer = 0;
// A question expires, so this does not wait for the owner to try again.
const betweenTries = 3000;

const refresh = oneAtATime(async () => {
  clearTimeout(timer);
  try {
    [open, fault] = [(await get("api/approvals")).approvals, ""];
  } catch (error) {
    [fault, timer] = [messageOf(error), setTimeout(refresh, betweenTries)];
  }
  emit("approvals", open ?? []);
});

export function watchApprovals() {
  on("ready", refresh);
  on("approval", refresh);
  refresh();
}

/** Nothing of an item is folded or cut short (A4). @param {Approval} approval @param {boolean} named */
function card({ id, conversation, schedule, summary, items, once, for_conversation, always, bash, expires }, named) {
  /** @param {string} answer */
  const answering = (answer) => () => call("POST", `api/approvals/${id}`, { body: { answer } }).finally(refresh);
  return h("article", { class: "card approval", "data-id": id },
    h("header", {},
      h("h2", {}, items.length > 1 ? `Allow these ${counted(items.length, "action")}?` : "Allow this action?"),
      facts(schedule ? `Schedule ${schedule}` : named && conversation !== noConversation && conversationLink(conversation), h("span", {}, "Expires ", time(expires)))),
    h("p", {}, `${summary}.`),
    items.map(({ tool, target, diff, reason }) => h("div", "item",
      h("div", "exact", badge(tool), h("code", {}, target.replaceAll("‹\\n›", "$&\n"))),
      diff && h("pre", "listing", diffLines(diff)),
      h("p", {}, h("strong", {}, "Why baihu asks: "), reason))),
    for_conversation && h("p", "muted", h("strong", {}, "“This conversation” allows until it ends: "), for_conversation),
    always && h("p", "muted", h("strong", {}, schedule ? "“Always” allows for this schedule alone: " : "“Always” allows from now on: "), always),
    bash && h("p", "muted", h("strong", {}, "“Any command” allows from now on: "), bash),
    h("div", "buttons", action(once, answering("once"), "primary"), for_conversation && action("This conversation", answering("conversation")),
      always && action("Always", answering("always")),
      bash && action("Any command", answering("bash")), action("Refuse", answering("no"))));
}

// A card that has just moved under the pointer must not take the click that was meant for another.
const settleTime = 600;

/** The open questions, of one conversation or of all. @param {AbortSignal} signal @param {string} [conversation] */
export function approvalCards(signal, conversation) {
  const cards = h("div", "approvals"), problem = h("div");
  let settling = 0, shownFault = "";
  /** @param {Approval[]} all */
  function show(all) {
    // In a conversation, the page's banner already says that the connection is lost.
    const said = conversation && !isConnected() ? "" : fault;
    if (shownFault !== (shownFault = said)) fill(problem, said && failure(`The open questions could not be read. ${said}`, refresh));
    const wanted = all.filter((approval) => !conversation || approval.conversation === conversation);
    const shown = /** @type {HTMLElement[]} */ ([...cards.children]);
    const gone = shown.filter((element) => !wanted.some(({ id }) => id === element.dataset.id));
    const fresh = wanted.filter(({ id }) => !shown.some((element) => id === element.dataset.id));
    if (gone.length + fresh.length === 0) return;
    gone.forEach(removeKeepingFocus);
    cards.append(...fresh.map((approval) => card(approval, !conversation)));
    cards.setAttribute("aria-disabled", "true");
    clearTimeout(settling);
    settling = setTimeout(() => cards.removeAttribute("aria-disabled"), settleTime);
  }
  on("approvals", show, signal);
  show(open ?? []);
  return h("div", "questions", problem, cards);
}

/** @param {Visit} visit */
export function approvalsView({ signal }) {
  const nothing = empty("approvals", "Nothing is waiting for you", "When an action in any conversation needs your approval, it appears here.");
  const show = () => (nothing.hidden = open?.length !== 0 || fault !== "");
  on("approvals", show, signal);
  show();
  return page("Approvals", "A question that is not answered in time counts as refused.", approvalCards(signal), nothing, notifySwitch());
}
