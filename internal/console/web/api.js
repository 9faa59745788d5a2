import { forgetEverything } from "./kept.js";

export const tokenKey = "baihu.token";
export const token = localStorage.getItem(tokenKey);

export class ApiError extends Error {
  name = "ApiError";
  /** @param {string} message @param {string} code */
  constructor(message, code, status = 0, retryAfter = 0) {
    super(message);
    this.code = code;
    this.status = status;
    this.retryAfter = retryAfter;
  }
}

/** Returns to pairing. The reload leaves nothing of what the page had shown. */
export function unpair() {
  if (localStorage.getItem(tokenKey) === token) {
    localStorage.removeItem(tokenKey);
    forgetEverything();
  }
  sessionStorage.clear();
  sessionStorage.setItem("revoked", "true");
  location.reload();
}

/**
 * @param {string} method @param {string} path relative, so that a proxy may serve the page below a prefix
 * @param {{body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} [options]
 */
export async function request(method, path, { body, headers, signal } = {}) {
  const response = await fetch(path, {
    method, signal, body: body === undefined ? undefined : JSON.stringify(body), headers: { ...usualHeaders, ...headers },
  }).catch(unreachable);
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => null), Number(response.headers.get("Retry-After")));
}

const usualHeaders = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };

/** Without baihu's own error, the answer is a proxy's, and says nothing of the token. @param {number} status @param {any} body */
function refusal(status, body, retryAfter = 0) {
  if (body?.error?.code === "invalid_api_key" && token) unpair();
  return new ApiError(body?.error?.message ?? `The server answered with status ${status}.`, body?.error?.code, status, retryAfter);
}

// The gateway answers within 15 seconds, so a longer silence is a connection that has died unnoticed.
export const longestSilence = 40000;

/**
 * A POST that tells how much of it has gone, which fetch cannot.
 * @param {string} path @param {unknown} body @param {string} key
 * @param {(share: number) => void} progress @param {AbortSignal} signal @returns {Promise<any>}
 */
export async function upload(path, body, key, progress, signal) {
  const post = new XMLHttpRequest(), abort = () => post.abort();
  let silence = setTimeout(abort, longestSilence);
  post.open("POST", path);
  post.responseType = "json";
  for (const [name, value] of Object.entries({ ...usualHeaders, "Idempotency-Key": key })) post.setRequestHeader(name, value);
  post.upload.onprogress = ({ loaded, total }) => {
    clearTimeout(silence);
    silence = setTimeout(abort, longestSilence);
    progress(loaded / total);
  };
  signal.addEventListener("abort", abort);
  if (!signal.aborted) await new Promise((ended) => ((post.onloadend = ended), post.send(JSON.stringify(body))));
  clearTimeout(silence);
  if (post.status >= 400) throw refusal(post.status, post.response);
  return post.response ?? unreachable();
}

/** @returns {never} */
function unreachable() {
  throw new ApiError("The gateway cannot be reached. Is baihu running?", "unreachable");
}

/** @param {Parameters<typeof request>} parameters @returns {Promise<any>} */
export const call = async (...parameters) => (await request(...parameters)).json().catch(unreachable);

/** @param {string} path @param {Record<string, string | number | undefined>} [query] @param {AbortSignal} [signal] */
export function get(path, query = {}, signal) {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined || value === "" ? [] : [[name, String(value)]]));
  return call("GET", `${path}?${new URLSearchParams(given)}`, { signal });
}

/** @param {string} name */
export const conversationPath = (name) => `api/conversations/${encodeURIComponent(name)}`;

/** Turns a 404 into undefined. @param {unknown} error */
export function unlessMissing(error) {
  if (!(error instanceof ApiError && error.code === "not_found")) throw error;
}
