import { ApiError, call, tokenKey } from "./api.js";
import { fill, h } from "./dom.js";
import { messageOf } from "./widgets.js";
import { withCommands } from "./wording.js";

/** What the list of clients calls this browser. */
function browserName() {
  /** @param {Record<string, string>} names */
  const first = (names) => Object.entries(names).find(([sign]) => navigator.userAgent.includes(sign))?.[1];
  const browser = first({ Firefox: "Firefox", "Edg/": "Edge", Chrome: "Chrome", Safari: "Safari" }) ?? "A browser";
  const system = first({ iPhone: "iPhone", iPad: "iPad", Android: "Android", Mac: "macOS", Windows: "Windows", Linux: "Linux" });
  return system ? `${browser} on ${system}` : browser;
}

export function pairView() {
  const input = h("input", {
    id: "code", inputmode: "numeric", autocomplete: "one-time-code", placeholder: "000000", autofocus: true, "aria-describedby": "problem",
  });
  const problem = h("p", { id: "problem", role: "alert" }), countdown = h("p", { class: "muted", role: "timer" });
  const button = h("button", "primary", "Pair");
  const form = h("form", {}, h("label", { for: "code" }, "Pairing code"), input, button, problem, countdown);

  /** @param {number} until */
  function lock(until) {
    const left = Math.ceil((until - Date.now()) / 1000);
    input.disabled = button.disabled = left > 0;
    countdown.textContent = left > 0 ? `Try again in ${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}` : "";
    if (left > 0) return void setTimeout(lock, 1000, until);
    fill(problem);
    input.focus();
  }

  input.oninput = () => {
    // A pasted "pairing code: 123456" is as good as the digits.
    input.value = input.value.normalize("NFKC").replace(/\D/g, "").slice(0, 6);
    input.removeAttribute("aria-invalid");
    if (input.value.length === 6) form.requestSubmit();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (button.disabled) return;
    // A code that cannot be right is not worth one of the five tries.
    if (input.value.length < 6) return fill(problem, "The code has six digits.");
    button.disabled = true;
    try {
      const { token } = await call("POST", "pair", { headers: { "X-Pairing-Code": input.value, "X-Client-Name": browserName() } });
      localStorage.setItem(tokenKey, token);
      sessionStorage.clear();
      location.reload();
    } catch (error) {
      button.disabled = false;
      if (error instanceof ApiError && error.code === "pairing_locked") {
        fill(problem, "Pairing is locked after five wrong codes.");
        lock(Date.now() + error.retryAfter * 1000);
      } else if (error instanceof ApiError && error.code === "wrong_code") {
        fill(problem, "That code is wrong, used or expired. Five wrong codes lock pairing for five minutes.");
        input.value = "";
        input.setAttribute("aria-invalid", "true");
        input.focus();
      } else {
        fill(problem, withCommands(messageOf(error)));
      }
    }
  };
  return h("main", "pair", h("div", "card",
    h("img", { src: "console/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, "Pair with baihu"),
    sessionStorage.getItem("revoked") && h("p", "callout", "This browser’s access was revoked."),
    h("p", "muted", withCommands("Type the six digits that the gateway printed. For a new code, run `baihu pair new` on its machine.")),
    form));
}
