// What is in each conversation's box. That of a conversation which has not begun is under "".
import { keep, recall, recallAll } from "./kept.js";

/** @param {string} conversation @returns {Piece[]} */
const piecesOf = (conversation) => recall(`draft ${conversation}`)?.pieces ?? [];

/** @param {string} conversation */
export function draftOf(conversation) {
  const pieces = piecesOf(conversation);
  return {
    text: pieces.flatMap(({ text }) => text || []).join("\n\n"),
    files: pieces.flatMap(({ files }) => files),
    /** Why some of it has come back. */
    reasons: [...new Set(pieces.flatMap(({ reason }) => reason ?? []))],
  };
}

/** @param {string} conversation @param {string} text @param {KeptFile[]} files */
export const setDraft = (conversation, text, files) =>
  keep(`draft ${conversation}`, text || files.length > 0 ? { conversation, pieces: [{ time: Number.MAX_SAFE_INTEGER, text, files }] } : undefined);

/** Messages that come back go before what is being typed, in the order in which they were sent. @param {Sent} sent @param {string} reason */
export function giveBack({ conversation, key, time, text, files }, reason) {
  const pieces = [...piecesOf(conversation).filter((piece) => piece.key !== key), { key, time, text, files, reason }];
  keep(`draft ${conversation}`, { conversation, pieces: pieces.sort((a, b) => a.time - b.time) });
}

/** @returns {string[]} */
export const drafted = () => recallAll("draft ").map(({ conversation }) => conversation);
