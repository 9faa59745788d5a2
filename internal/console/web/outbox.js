// Each message from Send until its conversation has taken it, or it has gone back to its box. It keeps one
// idempotency key throughout, so any tab may send it any number of times.
import { ApiError, call, conversationPath, get, unlessMissing, upload } from "./api.js";
import { oneAtATime } from "./dom.js";
import { giveBack } from "./drafts.js";
import { dropFile, keep, randomName, recall, recallAll, recallFile } from "./kept.js";
import { emit, on } from "./live.js";

// A message that has waited longer for a connection may no longer be wanted.
const longestWait = 10 * 60000, betweenTries = 2000;

/** @param {string} [conversation] @returns {Sent[]} */
export const sentTo = (conversation) =>
  recallAll("sent ").filter((sent) => conversation === undefined || sent.conversation === conversation).sort((a, b) => a.time - b.time);

/** Another tab may have dealt with it meanwhile. @param {string} key @param {Partial<Sent>} change */
function update(key, change) {
  const sent = recall(`sent ${key}`);
  if (sent) keep(`sent ${key}`, { ...sent, ...change });
}

/** @param {string} key */
export function taken(key) {
  /** @type {Sent | undefined} */
  const sent = recall(`sent ${key}`);
  if (sent) keep(`sent ${key}`);
  sent?.files.forEach(({ id }) => dropFile(id));
}

/** @param {Sent} sent @param {string} reason */
function bringBack(sent, reason) {
  if (!recall(`sent ${sent.key}`)) return;
  giveBack(sent, reason);
  keep(`sent ${sent.key}`);
  emit("returned", sent);
}

/** @param {string} conversation @param {string} text @param {KeptFile[]} files */
export function send(conversation, text, files) {
  const key = randomName(), time = Math.max(Date.now(), (sentTo(conversation).at(-1)?.time ?? 0) + 1);
  keep(`sent ${key}`, { key, conversation, time, text, files });
  lineOf(conversation).advance();
}

const wasStopped = "It was stopped before it began.";

/** Stops what runs, and takes back what has not begun. @param {string} conversation */
export function stop(conversation) {
  const line = lineOf(conversation);
  for (const { key } of sentTo(conversation)) update(key, { withdrawn: wasStopped });
  line.uploading.abort();
  const stopping = call("POST", `${conversationPath(conversation)}/stop`);
  line.stopped = stopping.catch(() => {});
  line.advance();
  return stopping;
}

/** @param {KeptFile} file @returns {Promise<string>} */
async function dataURL({ id, name }) {
  const content = await recallFile(id), reader = new FileReader();
  if (content) await new Promise((ended) => ((reader.onloadend = ended), reader.readAsDataURL(new Blob([content], { type: "application/octet-stream" }))));
  if (!reader.result) throw new Error(`“${name}” could not be read. Remove it, and attach it again unless it is a folder.`);
  return String(reader.result);
}

/** @param {Sent} sent */
async function bodyOf({ text, files: attached }) {
  const files = [];
  for (const file of attached) files.push({ name: file.name, data: (await dataURL(file)).split(",")[1] ?? "" });
  return { text, files, steer: true };
}

/** One conversation's messages, which go in order. */
class Line {
  uploading = new AbortController();
  /** A Stop that is on its way must not catch a later message. */
  stopped = Promise.resolve();
  /** How the message that is going stands: the share that has gone, or why it cannot go. @type {number | string | undefined} */
  progress;
  #timer = 0;

  /** @param {string} conversation */
  constructor(conversation) {
    this.conversation = conversation;
    this.path = conversationPath(conversation);
  }

  /** @param {Line["progress"]} progress */
  #report(progress) {
    this.progress = progress;
    emit("uploading", this.conversation);
  }

  advance = oneAtATime(async () => {
    clearTimeout(this.#timer);
    try {
      let behindAnother = false;
      for (const { key } of sentTo(this.conversation)) {
        await this.stopped;
        await this.#deliver(key);
        /** @type {Sent | undefined} */
        const sent = recall(`sent ${key}`);
        if (sent && (sent.withdrawn || !behindAnother)) behindAnother = !(await this.#conclude(sent));
      }
      this.#report(undefined);
    } catch (error) {
      this.#report(/** @type {Error} */ (error).message);
      this.#timer = setTimeout(this.advance, betweenTries);
    }
  });

  /** @param {string} key */
  async #deliver(key) {
    /** @type {Sent | undefined} */
    const sent = recall(`sent ${key}`);
    if (!sent || sent.turn || sent.withdrawn) return;
    if (Date.now() - sent.time > longestWait) return update(key, { withdrawn: "The gateway could not be reached in time." });
    const { signal } = (this.uploading = new AbortController());
    try {
      const turn = await upload(`${this.path}/messages`, await bodyOf(sent), key, (share) => this.#report(share), signal);
      update(key, { turn: turn.id });
      this.#report(undefined);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof ApiError && (error.status === 0 || error.status === 408 || error.status > 500)) throw error;
      update(key, { withdrawn: /** @type {Error} */ (error).message });
    }
  }

  /** Reports whether the message is dealt with. @param {Sent} sent */
  async #conclude(sent) {
    // Even after a refusal, an earlier try may have arrived. Only the gateway can tell.
    const asking = sent.turn ? get(`api/turns/${sent.turn}`) : call("POST", `${this.path}/settle`, { body: { key: sent.key } });
    /** @type {Turn | undefined} */
    const turn = await asking.catch(unlessMissing);
    if (turn && turn.state !== "done" && sent.withdrawn === wasStopped) await call("POST", `${this.path}/stop?turn=${turn.id}`);
    if (turn && turn.state !== "done" && !turn.message) return (update(sent.key, { turn: turn.id }), false);
    const failure = turn?.message ? undefined : turn?.result?.failure;
    if (failure) bringBack(sent, failure.code === "stopped" ? wasStopped : [failure.message, failure.hint].filter(Boolean).join("\n"));
    else if (turn || sent.turn) taken(sent.key);
    else bringBack(sent, sent.withdrawn ?? "");
    return true;
  }
}

/** @type {Map<string, Line>} */
const lines = new Map();

/** @param {string} conversation */
export function lineOf(conversation) {
  const line = lines.get(conversation) ?? new Line(conversation);
  lines.set(conversation, line);
  return line;
}

export function watchOutbox() {
  const advanceAll = () => new Set(sentTo().map(({ conversation }) => conversation)).forEach((name) => lineOf(name).advance());
  on("stale", advanceAll);
  advanceAll();
}
