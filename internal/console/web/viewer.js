// A file of the workspace, as text or a picture. Nothing in it is ever run, an SVG or HTML file's scripts included.
import { request } from "./api.js";
import { h } from "./dom.js";
import { bytes, visible } from "./format.js";
import { listing } from "./listing.js";
import { action, closing, dialog } from "./widgets.js";

/** @param {ArrayBuffer} data */
function textOf(data) {
  const [first, second] = new Uint8Array(data), encoding = { 0xfffe: "utf-16le", 0xfeff: "utf-16be" }[first * 256 + second];
  const text = new TextDecoder(encoding).decode(data);
  return text.includes("\0") || text.split("\uFFFD", 200).length > 100 ? undefined : text;
}

/** @param {string} path */
async function view(path) {
  const data = await (await request("GET", `api/file?${new URLSearchParams({ path })}`)).arrayBuffer();
  // Under this type a browser saves it whatever it holds, and still tells a picture's format by its first bytes.
  const address = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  const picture = /\.(png|jpe?g|gif|webp)$/i.test(path) && h("img", { src: address, alt: "The picture cannot be shown." }), text = picture ? undefined : textOf(data);
  const { element, closed } = dialog(visible(path),
    h("div", { class: "viewed", tabindex: 0, role: "region", "aria-label": "Content" },
      picture || (text === undefined ? h("p", {}, "This kind of file can only be downloaded.") : listing(text || "(empty)"))),
    h("div", "buttons", closing("Close", "", { autofocus: true }),
      h("a", { class: "button", href: address, download: visible(path.replace(/.*\//, "")) }, `Download (${bytes(data.byteLength)})`)));
  element.classList.add("wide");
  closed.then(() => URL.revokeObjectURL(address));
}

/** It shows the file as it is now. @param {string} path */
export const viewButton = (path, kind = "") => action("Open", () => view(path), kind);
