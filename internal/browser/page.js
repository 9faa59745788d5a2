// Reads and uses one document. It runs in a world of its own, so the page cannot change what it calls.

/** @typedef {{x: number, y: number}} Point */

const maxOutline = 2_000_000;
const maxOptions = 20;
const unknownSite = "http://unknown-site.invalid";
const roles = /^(button|link|checkbox|radio|switch|tab|menuitem\w*|option|treeitem|combobox|textbox|searchbox|slider|spinbutton)$/;
const controlSelector = "a[href],button,input,select,textarea,summary,[contenteditable],[onclick],[role=button],[role=link]";

/** @type {WeakMap<Element, number>} */
const refs = new WeakMap();
/** @type {Map<number, WeakRef<Element>>} */
const elements = new Map();
/** The fields that were given a stored password. They stay masked, whatever the page makes of them. @type {WeakSet<Element>} */
const filled = new WeakSet();

/** @param {string | null | undefined} text */
const tidy = (text) => (text ?? "").replace(/[\s\0]+/g, " ").trim();

/** The nodes that are shown inside one. @param {Element} element @returns {Node[]} */
function childrenOf(element) {
  if (element instanceof HTMLSlotElement && element.assignedNodes().length) return element.assignedNodes();
  if (element instanceof HTMLDetailsElement && !element.open) return [...element.querySelectorAll(":scope > summary")];
  return [...(element.shadowRoot ?? element).childNodes];
}

/** @param {Element} element @param {Node | null} node */
function holds(element, node) {
  for (; node; node = (node instanceof Element && node.assignedSlot) || (node instanceof ShadowRoot ? node.host : node.parentNode)) {
    if (node === element) return true;
  }
  return false;
}

/** @param {Element} element */
const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

/** @param {Element} element @returns {element is HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} */
const isField = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement;

/** What kind of control an element is, or "". @param {Element} element @param {boolean} turnsPointer */
function kindOf(element, turnsPointer) {
  const role = element.getAttribute("role") ?? "";
  if (element instanceof HTMLInputElement) return /^(submit|button|reset|image)$/.test(element.type) ? "button" : element.type;
  if (element instanceof HTMLSelectElement) return "select";
  if (element instanceof HTMLTextAreaElement) return "text";
  if (element instanceof HTMLElement && element.isContentEditable && !element.parentElement?.isContentEditable) return "text";
  if (roles.test(role)) return role;
  if (element.matches("a[href]")) return "link";
  if (element instanceof HTMLLabelElement && element.control) return "";
  if (element.matches("button,summary") || turnsPointer) return "button";
  return element.matches("[onclick],[tabindex]:not([tabindex^='-'])") && !element.matches("body,pre,main") ? "button" : "";
}

/** @param {Element} element */
function givenName(element) {
  const root = /** @type {Document | ShadowRoot} */ (element.getRootNode());
  const ids = element.getAttribute("aria-labelledby")?.split(/\s+/) ?? [];
  return tidy(ids.map((id) => root.getElementById(id)?.textContent).join(" ")) || tidy(element.getAttribute("aria-label"));
}

/** @param {Element} element @param {string[]} attributes */
const firstOf = (element, attributes) => attributes.map((name) => tidy(element.getAttribute(name))).find(Boolean) ?? "";

/** A label's own words, without those of its field. @param {Node} node @returns {string} */
const labelText = (node) => (node instanceof Text ? node.data : node instanceof Element && !isField(node) ? childrenOf(node).map(labelText).join("") : "");

/** @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} field @param {string} kind */
function describeField(field, kind) {
  const labels = tidy([...(field.labels ?? [])].map(labelText).join(" "));
  const name = givenName(field) || labels || firstOf(field, kind === "button" ? ["value", "alt", "title", "type"] : ["placeholder", "title", "name"]);
  if (field instanceof HTMLSelectElement) {
    const others = [...field.options].filter((option) => !option.selected).map((option) => tidy(option.label));
    const more = others.length > maxOptions ? `|and ${others.length - maxOptions} more` : "";
    return `${name}=${[...field.selectedOptions].map((option) => tidy(option.label)).join(",")} (or ${others.slice(0, maxOptions).join("|")}${more})`;
  }
  if (field instanceof HTMLInputElement && /^(checkbox|radio|button)$/.test(kind)) return name + (field.checked ? " (checked)" : "");
  if (filled.has(field)) mask(field);
  return field.value ? `${name}=${kind === "password" || filled.has(field) ? "••••" : tidy(field.value.replace("C:\\fakepath\\", ""))}` : name;
}

/** @param {Element} element */
function stateOf(element) {
  const states = ["checked", "selected", "pressed", "expanded", "invalid"].filter((state) => element.getAttribute("aria-" + state) === "true");
  if (element.matches(":disabled,[aria-disabled=true]")) states.push("disabled");
  if (isField(element) && element.matches(":user-invalid")) states.push(element.validationMessage);
  return states.length ? ` (${states.join(", ")})` : "";
}

/** @param {HTMLElement} field */
function mask(field) {
  field.style.setProperty("-webkit-text-security", "disc", "important");
}

/** Builds one outline. Blocks are lines, a row is one line, and a control is `[ref kind: name]`, or `[ref name]` for a link. */
class Outline {
  /** @type {{ref: number, label: string, link: boolean}[]} */
  controls = [];
  /** @type {number[]} */
  frames = [];
  size = 0;

  /** @param {number} lastRef */
  constructor(lastRef) {
    this.lastRef = lastRef;
  }

  /** @param {Element} element */
  refOf(element) {
    let ref = refs.get(element);
    if (ref === undefined) {
      refs.set(element, (ref = ++this.lastRef));
      elements.set(ref, new WeakRef(element));
    }
    return ref;
  }

  /** @param {Element} element @param {string} kind @param {string} name */
  control(element, kind, name) {
    const label = (kind === "link" ? name : tidy(`${kind}: ${name}`)) + stateOf(element);
    this.controls.push({ ref: this.refOf(element), label, link: element.matches("a[href]:not([href^='javascript:'],[href^='#'],[role=button])") });
    return `[${this.refOf(element)} ${label}]`;
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style @param {boolean} inControl */
  inside(element, style, inControl) {
    let text = "";
    for (const child of childrenOf(element)) {
      if (child instanceof Element) {
        text += this.of(child, style.cursor === "pointer", inControl);
      } else if (child instanceof Text && style.visibility === "visible" && this.size < maxOutline) {
        this.size += child.length;
        text += child.data.replace(style.whiteSpaceCollapse === "collapse" ? /[\s\0]+/g : /\0/g, " ");
      }
    }
    return text;
  }

  /** @param {Element} element @param {boolean} underPointer @param {boolean} inControl @returns {string} */
  of(element, underPointer, inControl) {
    const style = getComputedStyle(element);
    const kind = kindOf(element, style.cursor === "pointer" && !underPointer);
    if (isField(element)) {
      // Pages hide the real box or file field behind a prettier one.
      const standsIn = kind === "file" || (/^(checkbox|radio)$/.test(kind) && [...(element.labels ?? [])].some(isShown));
      return kind !== "hidden" && (isShown(element) || standsIn) ? ` ${this.control(element, kind, describeField(element, kind))} ` : "";
    }
    if (style.display === "none" || element.matches("script,style,noscript,template,title,desc")) return "";
    if (element instanceof HTMLLabelElement && element.control && isField(element.control) && !givenName(element.control) && isShown(element.control)) {
      return [...element.querySelectorAll(controlSelector)].map((inner) => this.of(inner, true, false)).join(" "); // The field has its words.
    }
    if (element.matches("iframe,frame")) {
      if (!isShown(element) || element.clientWidth * element.clientHeight < 100) return "";
      this.frames.push(this.refOf(element));
      return `\n\0${this.refOf(element)}\0\n`;
    }
    if (element instanceof HTMLBRElement) return "\n";
    const isControl = kind !== "" && style.visibility === "visible" && (!inControl || element.matches(controlSelector));
    const known = this.controls.length + this.frames.length;
    let text = element instanceof HTMLImageElement ? ` ${tidy(element.alt)} ` : this.inside(element, style, inControl || isControl);
    if (isControl && this.controls.length + this.frames.length > known) {
      text = this.control(element, kind, givenName(element)) + " " + text;
    } else if (isControl) {
      const [given, shown] = [givenName(element), tidy(text)];
      const worded = kind === "text" ? given + (shown && "=" + shown) : shown.length > 2 ? shown : given || shown;
      const inner = element.querySelector("[aria-label],[title],title");
      text = this.control(element, kind, worded || firstOf(element, ["title"]) || (inner && (firstOf(inner, ["aria-label", "title"]) || tidy(inner.textContent))) || firstOf(element, ["href", "id", "class"]).split(/[?#]/)[0]);
    }
    return this.framed(element, style.display, text);
  }

  /** @param {Element} element @param {string} display @param {string} text */
  framed(element, display, text) {
    if (/^H[1-6]$/.test(element.tagName) && text.trim()) return `\n${"#".repeat(Number(element.tagName[1]))} ${oneLine(text)}\n`;
    // A table that lays out a whole page is no table.
    if (display === "table-cell" && !element.querySelector("table,iframe") && text.length < 1000) return oneLine(text) + " | ";
    if (display === "table-row") return `\n${text.replace(/\s*\|\s*$/, "")}\n`;
    if (display === "inline" || display === "contents") return text;
    return display.startsWith("inline") ? ` ${text} ` : `\n${text}\n`;
  }
}

/** @param {string} text */
const oneLine = (text) => text.replace(/\s+/g, " ").trim();

/** @param {number} ref */
function element(ref) {
  const found = elements.get(ref)?.deref();
  if (!found?.isConnected) throw `ref ${ref} is no longer on the page`;
  return found;
}

/** @param {Point} at */
function elementAt({ x, y }) {
  let found = document.elementFromPoint(x, y);
  for (let inner; (inner = found?.shadowRoot?.elementFromPoint(x, y)) && inner !== found; ) found = inner;
  return found;
}

/** @param {Element | null} cover */
const coveredBy = (cover) => (cover ? `it is covered by something else, which may have to be closed first: ${tidy(cover.textContent) || cover.localName}` : "it is out of view");

/** @param {Element} field @param {string[]} kinds */
function announce(field, ...kinds) {
  for (const kind of kinds) field.dispatchEvent(new (kind === "keyup" ? KeyboardEvent : Event)(kind, { bubbles: true, composed: true }));
}

/** A change of colour shows nothing new, and one that goes on for long is an ornament. @param {Animation} a */
const isMoving = (a) =>
  a.playState === "running" && Number(a.effect?.getComputedTiming().endTime) < 600 && !(a instanceof CSSTransition && /color|shadow/.test(a.transitionProperty));

const nextFrame = () => new Promise((resolve) => { requestAnimationFrame(resolve); setTimeout(resolve, 100); });

const page = {
  element,

  /** @param {number} lastRef */
  outline(lastRef) {
    if (location.protocol === "chrome-error:") {
      // Its controls would let the model go on past a bad certificate.
      return { title: "", origin, text: `[the page could not be loaded: ${tidy(document.querySelector(".error-code")?.textContent)}]`, lastRef };
    }
    const outline = new Outline(lastRef);
    const lines = (document.documentElement ? outline.of(document.documentElement, false, false) : "").split("\n");
    const text = lines.map((line) => line.replace(/ +/g, " ").trim()).filter((line) => /[^ |]/.test(line)).join("\n");
    const rest = outline.size < maxOutline ? "" : "\n[the page has more text than is read]";
    // A sandboxed frame has no origin, yet what is typed there reaches the site that it came from. Only its parent can
    // have written a srcdoc, while any site's frame can move on to a data: address.
    const source = [location.origin, origin].find((one) => one !== "null") ?? (location.href === "about:srcdoc" ? "null" : unknownSite);
    return { title: tidy(document.title), origin: source, text: (text + rest).toWellFormed(), lastRef: outline.lastRef, controls: outline.controls, frames: outline.frames };
  },

  /** Resolves once the document has stood still for a moment, or has been given long enough. @param {number} rested How long ago it last had cause to change, in ms. */
  async quiet(rested) {
    const [moment, end] = [25, performance.now() + 600];
    let changed = performance.now() - rested;
    const observer = new MutationObserver(() => (changed = performance.now()));
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
    do {
      await new Promise((resolve) => setTimeout(resolve, Math.ceil(changed + moment - performance.now())));
      if (document.getAnimations().some(isMoving)) changed = performance.now();
    } while (performance.now() < Math.min(changed + moment, end));
    observer.disconnect();
  },

  /** @param {number} ref @returns {Promise<Point>} */
  async locate(ref) {
    const target = element(ref);
    if (target.matches(":disabled")) throw `ref ${ref} is disabled`;
    const faces = [target, ...((isField(target) && target.labels) || []), ...target.children];
    let cover = null;
    for (const block of /** @type {const} */ (["nearest", "center", "center"])) {
      for (const face of faces) {
        face.scrollIntoView({ block, inline: "nearest", behavior: "instant" });
        if (self !== top) await nextFrame().then(nextFrame); // The frames around it scroll a moment later.
        for (const box of face.getClientRects()) {
          const at = { x: (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2, y: (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2 };
          const found = elementAt(at);
          if (faces.some((one) => holds(one, found)) && !found?.matches("iframe")) return at;
          cover ??= found;
        }
        if (faces.length > 4) break;
      }
      await nextFrame();
    }
    throw coveredBy(cover);
  },

  /** Turns a point in a frame into one in this document. @param {number} ref @param {Point} inner @returns {Point} */
  through(ref, inner) {
    const frame = element(ref);
    const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
    const at = { x: box.left + frame.clientLeft + parseFloat(style.paddingLeft) + inner.x, y: box.top + frame.clientTop + parseFloat(style.paddingTop) + inner.y };
    if (elementAt(at) !== frame) throw coveredBy(elementAt(at));
    return at;
  },

  /** @param {number} ref */
  focus(ref) {
    const target = element(ref);
    if (target instanceof HTMLElement) target.focus();
  },

  /** @param {number} ref @param {string} text */
  type(ref, text) {
    const field = element(ref);
    const takesText = field instanceof HTMLTextAreaElement || (field instanceof HTMLInputElement && !/^(checkbox|radio|file|submit|button|reset|image)$/.test(field.type));
    if (!takesText && !(field instanceof HTMLElement && field.isContentEditable)) throw `ref ${ref} takes no text; click or select it`;
    if (field.matches(":disabled,[readonly]")) throw `ref ${ref} cannot be changed`;
    field.focus();
    if (takesText) field.select();
    else getSelection()?.selectAllChildren(field);
    const typed = field.matches(":focus") && !field.matches("[type^=date],[type=time],[type=month],[type=week],[type=color],[type=range]");
    if (!(typed && document.execCommand(text ? "insertText" : "delete", false, text)) && takesText) {
      field.value = text;
      announce(field, "input");
    }
    announce(field, "keyup", "change");
    if (takesText && text && !field.value) throw `the field does not take that; a date is written 2030-12-31, and a time 23:59`;
  },

  /** @param {number} ref @param {string} password @param {string} ownOrigin */
  fillPassword(ref, password, ownOrigin) {
    const field = element(ref);
    if (origin !== ownOrigin) throw `the password goes only to ${ownOrigin} (S7)`;
    if (!(field instanceof HTMLInputElement) || field.type !== "password") throw `ref ${ref} is not a field for a password (S7)`;
    filled.add(field);
    mask(field);
    field.focus();
    field.value = password;
    announce(field, "input", "keyup", "change");
  },

  /** @param {number} ref @param {string[]} wanted */
  select(ref, wanted) {
    const field = element(ref);
    if (!(field instanceof HTMLSelectElement)) throw `ref ${ref} is not a list of options; click it`;
    const options = [...field.options].filter((option) => !option.disabled);
    const chosen = wanted.map((text) => {
      const found = options.find((option) => tidy(option.label).toLowerCase() === tidy(text).toLowerCase()) ?? options.find((option) => option.value === text);
      const near = options.filter((option) => option.label.toLowerCase().includes(tidy(text).toLowerCase().slice(0, 3)));
      if (!found) throw `there is no such option; there are: ${(near.length ? near : options).map((option) => tidy(option.label)).join("|")}`;
      return found;
    });
    for (const option of options) option.selected = chosen.includes(option);
    announce(field, "input", "change");
  },

  /** @param {number} ref */
  reveal(ref) {
    element(ref).scrollIntoView({ block: "start", behavior: "instant" });
    return nextFrame();
  },

  /** Scrolls what is in the middle of the window, which in an app is seldom the document. @param {number} screens */
  scroll(screens) {
    let pane = elementAt({ x: innerWidth / 2, y: innerHeight / 2 });
    while (pane && !(pane.scrollHeight > pane.clientHeight && /auto|scroll/.test(getComputedStyle(pane).overflowY))) pane = pane.parentElement;
    for (const scrolled of [pane, document.scrollingElement]) {
      const before = scrolled?.scrollTop;
      scrolled?.scrollBy({ top: screens * Math.min(scrolled.clientHeight, innerHeight), behavior: "instant" });
      if (scrolled?.scrollTop !== before) break;
    }
    return nextFrame();
  },

  /** @param {number} ref */
  fileField(ref) {
    return element(ref).matches("input[type=file]") ? element(ref) : null;
  },

  /** What an origin keeps in the browser, beside cookies. @param {string} ownOrigin */
  stored(ownOrigin) {
    if (origin !== ownOrigin) throw "the page is of another origin";
    return Object.entries(localStorage).sort();
  },

  /** @param {string} ownOrigin @param {[string, string][]} items */
  store(ownOrigin, items) {
    this.stored(ownOrigin);
    for (const [key, value] of items) localStorage.setItem(key, value);
  },
};
