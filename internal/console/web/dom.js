/**
 * Makes an element. Strings become text, so nothing that is passed here is ever parsed as markup.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string | Record<string, any>} [properties] a class, or attributes and on… handlers
 * @param {...(Child | Child[])} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(typeof properties === "string" ? { class: properties } : properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

/** Replaces an element's children. @param {Element} element @param {...(Child | Child[])} children */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
}

const drawings = {
  chat: "M4 6a2 2 0 0 1 2-2h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2h-8l-4 3v-3a2 2 0 0 1-2-2z",
  approvals: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  overview: "M5 20v-7M12 20V4M19 20V9",
  manage: "M4 4h16v5H4zM5 9v11h14V9M10 13h4",
  theme: "M20 14a8 8 0 1 1-10-10 7 7 0 0 0 10 10z",
  plus: "M12 5v14M5 12h14",
  list: "M4 7h16M4 12h16M4 17h10",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M7 7h10v10H7z",
  attach: "M19 11l-7 7a4 4 0 0 1-6-6l7-7a3 3 0 0 1 4 4l-7 7a1 1 0 0 1-2-2l6-6",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  close: "M6 6l12 12M18 6L6 18",
  undo: "M9 5L4 10l5 5M4 10h11a5 5 0 0 1 0 10h-3",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16M12 8v4l3 2",
  edit: "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3",
  remove: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1.5h-15zM10 21h4",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14M16 16l4 4",
};

/** @typedef {keyof typeof drawings} IconName */

/** @param {IconName} name */
export function icon(name) {
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(space, "path")).setAttribute("d", drawings[name]);
  return svg;
}

/** @param {IconName} name @param {string} label @param {() => void} onclick */
export const iconButton = (name, label, onclick, kind = "") =>
  h("button", { type: "button", class: `icon ${kind}`, "aria-label": label, title: label, onclick }, icon(name));

/** The address of a view. @param {string[]} path @param {Record<string, string>} [query] */
export function href(path, query = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return "#/" + path.map(encodeURIComponent).join("/") + (search && "?" + search);
}

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Returns a function that runs work, or runs it once more afterwards if it is running. @param {() => Promise<unknown>} work */
export function oneAtATime(work) {
  let running = false, wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    while (wanted) {
      wanted = false;
      await work().catch((error) => error.name === "ApiError" || reportError(error));
    }
    running = false;
  };
}

/** Makes these an element's children, and leaves alone those that are in place. @param {Element} parent @param {Element[]} children */
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) removeKeepingFocus(child);
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** Returns a map function that draws an item again only if it differs from each of the last call's. */
export function memo() {
  /** @type {Map<string, HTMLElement>} */
  let drawn = new Map();
  /** @template T @param {T[]} items @param {(item: T) => HTMLElement} draw */
  return (items, draw) => {
    const before = drawn;
    drawn = new Map();
    for (const item of items) {
      const key = JSON.stringify(item);
      drawn.set(key, before.get(key) ?? draw(item));
    }
    return [...drawn.values()];
  };
}

/** Keeps the keyboard's place in the page when the element that had it goes. @param {Element} element */
export function removeKeepingFocus(element) {
  const parent = element.parentElement;
  if (parent && element.contains(document.activeElement)) {
    parent.tabIndex = -1;
    parent.focus({ preventScroll: true });
  }
  element.remove();
}

/** Opens a view at once. A link's own way takes a moment, in which keys go to the old one. @param {string} address */
export function go(address, replace = false) {
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}
