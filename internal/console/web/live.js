// The page's one event stream. EventSource cannot send a token, so this reads the stream itself.
import { request, unpair } from "./api.js";

const happenings = new EventTarget();

/** @template {keyof Happenings} K @param {K} name @param {(data: Happenings[K]) => void} listener @param {AbortSignal} [signal] */
export function on(name, listener, signal) {
  happenings.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
}

/** @param {string} name @param {unknown} detail */
export const emit = (name, detail) => happenings.dispatchEvent(new CustomEvent(name, { detail }));

// A browser has six connections to a host for all its tabs. Only the visible tabs that were used last
// hold one; the others connect for a moment, catch up, and let go.
const holders = 3, glance = 500, betweenGlances = 3000, betweenHiddenGlances = 20000;
// The gateway writes every 15 seconds, so a longer silence is a connection that has died unnoticed.
const longestSilence = 40000;

const tabs = new BroadcastChannel("baihu.tabs"), thisTab = Math.random();
const usedSince = new Set();
const mayHold = () => !document.hidden && usedSince.size < holders;

let conversation = "", after = 0, failures = 0, timer = 0;
let connection = new AbortController();

export function startStream() {
  tabs.onmessage = ({ data }) => {
    if (!usedSince.has(data) && usedSince.add(data).size === holders) connect();
  };
  const claim = () => {
    const held = mayHold();
    usedSince.clear();
    tabs.postMessage(thisTab);
    if (!held || failures > 0) connect();
  };
  addEventListener("focus", claim);
  addEventListener("online", connect);
  document.addEventListener("visibilitychange", () => {
    if (!document.hidden) claim();
    connect();
  });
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
  /** @param {number} delay */
  const reconnectIn = (delay) => {
    clearTimeout(timer);
    timer = setTimeout(connect, delay);
  };
  reconnectIn(longestSilence);
  try {
    const query = new URLSearchParams({ conversation, after: String(after), parsed: "true" });
    const response = await request("GET", `api/events?${query}`, { signal: own.signal });
    failures = 0;
    emit("connected", true);
    let letGo = 0;
    for await (const lines of linesOf(response)) {
      if (own.signal.aborted) return;
      reconnectIn(longestSilence);
      lines.forEach(take);
      if (mayHold() || letGo) continue;
      letGo = setTimeout(() => {
        if (own.signal.aborted) return;
        own.abort();
        reconnectIn(document.hidden ? betweenHiddenGlances : betweenGlances);
      }, glance);
    }
  } catch {
    // However it ended, the next stream replays what this one missed.
  }
  if (own.signal.aborted) return;
  if (++failures > 1) emit("connected", false);
  reconnectIn(Math.min(250 * 2 ** failures, 5000));
}

/** Yields the whole lines of each piece that arrives. @param {Response} response */
async function* linesOf(response) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = piece.value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    yield lines;
  }
}

let eventName = "";

/** @param {string} line */
function take(line) {
  if (line.startsWith("event: ")) eventName = line.slice(7);
  if (!line.startsWith("data: ")) return;
  if (eventName === "revoked") return unpair();
  const data = JSON.parse(line.slice(6));
  if (eventName === "message") after = data.id;
  emit(eventName, data);
}
