// baihu words a reason once, for a model, a terminal and this page. These make it fit to be read here.
import { h } from "./dom.js";
import { capitalised } from "./format.js";

/** @type {Record<string, string>} */
const ruleNames = { A: "autonomy", C: "commands", F: "files", G: "the gateway", H: "people and privacy", N: "the network", R: "record and recovery", S: "secrets" };

/** @param {string} code such as C1 */
export const ruleName = (code) => ruleNames[code.charAt(0)] && `A rule on ${ruleNames[code.charAt(0)]}`;

/** Text in which `this` is a command. It is for baihu's own words. @param {string} text */
export const withCommands = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {string} text */
export const sentence = (text) => text.replace(/ \([ACFGHNRS]\d\)/g, "").replace(/^(?!baihu|\w+[._]\w)./gm, capitalised);

/** @param {string} text */
export const plainly = (text) => withCommands(sentence(text));

// A quotation is passed over whole, so that nothing in a name can hide the rest.
const advice = /"(?:[^"\\]|\\.)*"|([;,] (?:so do not try|use|name|run|join|call|put|leave|split|write|give|ask|stop one|remove one|send a copy) .*)/g;

/** Leaves out what tells the model how to do better. @param {string} reason */
export const withoutAdvice = (reason) => reason.replace(advice, (whole, toModel) => (toModel ? "" : whole));
