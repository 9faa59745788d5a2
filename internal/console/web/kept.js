// What outlasts the page: small records, which all tabs share at once, and the files that they name.

/** crypto.randomUUID is missing from a page that is served over plain HTTP on a LAN. */
export const randomName = () => Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) => byte.toString(16).padStart(2, "0")).join("");

const prefix = "baihu.kept ";
/** The records and files that the browser has not stored. @type {Map<string, any>} */
const records = new Map(), files = new Map();
const changes = new EventTarget();

/** @param {string} name @returns {any} */
export const recall = (name) => records.get(name) ?? JSON.parse(localStorage.getItem(prefix + name) ?? "null") ?? undefined;

/** @param {string} kind the start of their names @returns {any[]} */
export function recallAll(kind) {
  const stored = Object.keys(localStorage).flatMap((key) => (key.startsWith(prefix) ? [key.slice(prefix.length)] : []));
  return [...new Set([...stored, ...records.keys()])].flatMap((name) => (name.startsWith(kind) && recall(name)) || []);
}

/** @param {string} name @param {object} [record] none removes it */
export function keep(name, record) {
  records.delete(name);
  try {
    if (record) localStorage.setItem(prefix + name, JSON.stringify(record));
    else localStorage.removeItem(prefix + name);
  } catch {
    localStorage.removeItem(prefix + name);
    records.set(name, record);
  }
  changes.dispatchEvent(new Event("change"));
}

/** Hears of a change by any tab. @param {() => void} listener @param {AbortSignal} signal */
export function whenKept(listener, signal) {
  changes.addEventListener("change", listener, { signal });
  addEventListener("storage", listener, { signal });
}

/** @param {IDBTransactionMode} mode @param {(store: IDBObjectStore) => IDBRequest} work @returns {Promise<any>} */
const withFiles = (mode, work) => new Promise((resolve, reject) => {
  const opening = indexedDB.open("baihu");
  opening.onupgradeneeded = () => opening.result.createObjectStore("files");
  opening.onerror = reject;
  opening.onsuccess = () => {
    const transaction = opening.result.transaction("files", mode), asked = work(transaction.objectStore("files"));
    transaction.oncomplete = () => resolve(asked.result);
    transaction.onabort = reject;
    opening.result.close();
  };
});

/** @param {File} file @returns {KeptFile} */
export function keepFile(file) {
  const id = randomName();
  files.set(id, file);
  // The bytes, since a picked file can no longer be read once it has been changed or moved.
  file.arrayBuffer().then((data) => withFiles("readwrite", (store) => store.put(data, id))).then(() => files.delete(id) || dropFile(id), () => {});
  return { id, name: file.name, size: file.size };
}

/** @param {string} id @returns {Promise<Blob | ArrayBuffer | undefined>} */
export const recallFile = async (id) => files.get(id) ?? withFiles("readonly", (store) => store.get(id)).catch(() => undefined);

/** @param {string} id */
export const dropFile = (id) => void (files.delete(id) || withFiles("readwrite", (store) => store.delete(id)).catch(() => {}));

export function forgetEverything() {
  for (const key of Object.keys(localStorage)) if (key.startsWith(prefix)) localStorage.removeItem(key);
  records.clear();
  files.clear();
  indexedDB.deleteDatabase("baihu");
}

addEventListener("beforeunload", (event) => void (records.size + files.size > 0 && event.preventDefault()));
