// Tells of a question while the console is not being looked at.
import { call, get } from "./api.js";
import { fill, go, h, href, icon } from "./dom.js";
import { on } from "./live.js";
import { action, toast } from "./widgets.js";

const setting = "baihu.notify";
const isPossible = "serviceWorker" in navigator && "Notification" in window;
const isOn = () => isPossible && Notification.permission === "granted" && localStorage.getItem(setting) !== null;

// The one policy that the page may have. It makes no markup, and no address but this.
const script = "console/worker.js";
const trustedScript = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", { createScriptURL: () => script }).createScriptURL("") ?? script;

/** A phone shows a notification only through a worker. */
async function worker() {
  const registration = await navigator.serviceWorker.register(trustedScript);
  for (let starting; (starting = !registration.active && (registration.installing ?? registration.waiting)); ) {
    await new Promise((changed) => starting.addEventListener("statechange", changed, { once: true }));
  }
  return registration;
}

/** Lets the gateway wake the worker when the page is closed, through the browser maker's push service. */
async function subscribe() {
  const { pushManager } = await worker(), { key } = await get("api/push");
  // Each pairing has its own key, and a browser keeps to one.
  if (localStorage.getItem(setting) !== key) await (await pushManager.getSubscription())?.unsubscribe();
  const { endpoint } = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key });
  await call("POST", "api/push", { body: { endpoint } });
  localStorage.setItem(setting, key);
}

async function turnOn() {
  if ((await Notification.requestPermission()) !== "granted") return toast("The browser’s settings keep this site from notifying you.");
  localStorage.setItem(setting, "");
  subscribe().catch(() => toast("This browser has no push service, so you are told only while the console is open in a tab."));
}

async function turnOff() {
  await call("DELETE", "api/push");
  localStorage.removeItem(setting);
  await (await worker()).unregister();
}

export function notifySwitch() {
  if (!isPossible) return h("p", "muted switch", "To be notified of questions, open the console over https. On an iPhone, add it to the home screen too.");
  const button = action("", () => (isOn() ? turnOff() : turnOn()).finally(show));
  const show = () => fill(button, icon("bell"), isOn() ? "Stop notifying me" : "Notify me of questions");
  show();
  return h("p", "switch", button);
}

export function watchForNotifying() {
  /** @type {string[]} */
  let known = [];
  if (isPossible) navigator.serviceWorker.onmessage = () => go(href(["approvals"]));
  // A push service may have changed the address.
  if (isOn()) subscribe().catch(() => {});
  on("approvals", async (open) => {
    const isFresh = open.some(({ id }) => !known.includes(id)), hasEnded = open.length === 0 && known.length > 0;
    known = open.map(({ id }) => id);
    if (isOn() && (hasEnded || (isFresh && !document.hasFocus()))) (await worker()).active?.postMessage(isFresh);
  });
}
