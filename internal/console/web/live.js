// The page's one source of events. It asks again and again for those that have come, since a proxy may hold a
// stream back until it ends, as Cloudflare's quick tunnels do.
import { get, longestSilence } from "./api.js";
import { oneAtATime, pause } from "./dom.js";

const happenings = new EventTarget();

/** @template {keyof Happenings} K @param {K} name @param {(data: Happenings[K]) => void} listener @param {AbortSignal} [signal] */
export function on(name, listener, signal) {
  happenings.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
}

/** @param {string} name @param {unknown} [detail] */
export const emit = (name, detail) => happenings.dispatchEvent(new CustomEvent(name, { detail }));

/** Gives the view that is open another address. @param {string} address */
export function readdress(address) {
  history.replaceState(history.state, "", address);
  emit("readdressed");
}

/** Runs work whenever what the page shows may be out of date, but not in a burst. @param {() => Promise<unknown>} work @param {AbortSignal} [signal] */
export function whenStale(work, signal) {
  const refresh = oneAtATime(async () => signal?.aborted || work().finally(() => pause(300)));
  on("stale", refresh, signal);
  return refresh;
}

// A browser has six connections to a host for all its tabs. Only the tabs that were used last wait on one.
const holders = 3, betweenGlances = 3000, betweenPolls = 30;
// No event tells of what is changed from a terminal.
const staleAfter = 15000;

const tabs = new BroadcastChannel("baihu.tabs"), thisTab = Math.random();
const usedSince = new Set();
const mayHold = () => usedSince.size < holders;

let conversation = "", after = 0, failures = 0;
let connection = new AbortController();

export const isConnected = () => failures < 2;

export function startStream() {
  tabs.onmessage = ({ data }) => {
    if (!usedSince.has(data) && usedSince.add(data).size === holders) connect();
  };
  const claim = () => {
    usedSince.clear();
    tabs.postMessage(thisTab);
    if (failures > 0) connect();
    emit("stale");
  };
  addEventListener("focus", claim);
  addEventListener("online", connect);
  // A phone has frozen the page meanwhile, and may have cut its connection without a word.
  document.addEventListener("visibilitychange", () => document.hidden || (connect(), claim()));
  setInterval(() => document.hidden || emit("stale"), staleAfter);
  tabs.postMessage(thisTab);
  connect();
}

/** Follows a conversation from after a message, until signal aborts. @param {string} name @param {number} lastID @param {AbortSignal} signal */
export function follow(name, lastID, signal) {
  if (signal.aborted) return;
  [conversation, after] = [name, lastID];
  connect();
  signal.addEventListener("abort", () => {
    [conversation, after] = ["", 0];
    connect();
  });
}

async function connect() {
  connection.abort();
  const own = (connection = new AbortController());
  for (let cursor = ""; !own.signal.aborted; ) {
    const query = { conversation, after, cursor, parsed: "true", wait: String(mayHold()) };
    const silence = setTimeout(connect, longestSilence);
    const answer = await get("api/poll", query, own.signal).catch(() => undefined);
    clearTimeout(silence);
    if (own.signal.aborted) return;
    const wasConnected = isConnected();
    // Without a cursor, the next answer replays what a lost one had.
    [cursor, failures] = answer ? [answer.cursor, 0] : ["", failures + 1];
    if (isConnected() !== wasConnected) emit("connected", isConnected());
    if (answer) take(answer.events, own.signal);
    await pause(failures > 0 ? Math.min(125 * 2 ** failures, 3000) : mayHold() ? betweenPolls : betweenGlances);
  }
}

/** @param {{name: string, data: any}[]} events @param {AbortSignal} signal */
function take(events, signal) {
  for (const { name, data } of events) {
    if (signal.aborted) return;
    if (name === "message") after = data.id;
    emit(name, data);
  }
  const changesLists = events.some(({ name, data }) => ["ready", "result", "approval"].includes(name) || data.state === "done" || data.role === "user");
  if (events.length > 0) emit("caughtUp");
  if (changesLists) emit("stale");
}
