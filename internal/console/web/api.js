export const tokenKey = "baihu.token";
export const token = localStorage.getItem(tokenKey);

export class ApiError extends Error {
  name = "ApiError";
  /** @param {string} message @param {string} code */
  constructor(message, code, retryAfter = 0) {
    super(message);
    this.code = code;
    this.retryAfter = retryAfter;
  }
}

/** Returns to pairing. The reload leaves nothing of what the page had shown. */
export function unpair() {
  if (localStorage.getItem(tokenKey) === token) localStorage.removeItem(tokenKey);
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
    method, signal, body: body === undefined ? undefined : JSON.stringify(body),
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }), ...headers },
  }).catch(unreachable);
  if (response.ok) return response;
  // Without baihu's own error, the answer is a proxy's, and says nothing of the token.
  const { error } = await response.json().catch(() => ({}));
  if (error?.code === "invalid_api_key" && token) unpair();
  throw new ApiError(error?.message ?? `The server answered with status ${response.status}.`, error?.code, Number(response.headers.get("Retry-After")));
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

/** crypto.randomUUID is missing from a page that is served over plain HTTP on a LAN. */
export const randomName = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");
