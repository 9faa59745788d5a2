import { h } from "./dom.js";

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

/** How much a turn has changed. @param {number} paths */
export const extent = (paths, outside = 0) => [(paths || !outside) && counted(paths, "path"), outside && counted(outside, "mail or calendar change")].filter(Boolean).join(" and ");

/** @param {number} micro millionths of a dollar */
export const dollars = (micro) => "$" + (micro / 1e6).toFixed(micro > 0 && micro < 1e4 ? 4 : 2);

/** @param {number} count */
export const bytes = (count) =>
  count < 1e3 ? `${count} B` : count < 1e6 ? `${Math.round(count / 1e3)} kB` : `${(count / 1e6).toFixed(1)} MB`;

/** @param {string} word */
export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);

// A formatter is slow to make and quick to use.
const clockFormat = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayFormat = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dateFormat = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** @param {Date} date */
export const shortDay = (date) => dayFormat.format(date);

/** @param {string} stamp */
const clock = (stamp) => clockFormat.format(new Date(stamp));

/** A time, with its day unless that is today. @param {string} stamp */
export function time(stamp) {
  const date = new Date(stamp), now = new Date();
  const day = date.getFullYear() === now.getFullYear() ? shortDay(date) : dateFormat.format(date);
  return h("time", { datetime: stamp, title: date.toString() }, date.toDateString() === now.toDateString() ? clock(stamp) : `${day}, ${clock(stamp)}`);
}

/** Marks the characters that could hide or reorder a command or a diff, as baihu does in an approval. @param {string} text */
export const visible = (text) =>
  text.replace(/(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `‹\\u${c.codePointAt(0)?.toString(16).padStart(4, "0")}›`);
