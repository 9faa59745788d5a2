// Shows the one notification that the console has. It says nothing of the question, since a locked screen shows it.
const worker = /** @type {any} */ (self), tag = "question";

const tell = () => worker.registration.showNotification("baihu has a question for you", { tag, body: "An action is waiting for your approval.", icon: "icon.png" });

async function withdraw() {
  for (const notification of await worker.registration.getNotifications({ tag })) notification.close();
}

async function openApprovals() {
  await withdraw();
  const page = new URL("../", location.href).href;
  const tab = (await worker.clients.matchAll({ includeUncontrolled: true })).find((/** @type {{url: string}} */ { url }) => url.split("#")[0] === page);
  if (tab) (await tab.focus()).postMessage("clicked");
  else await worker.clients.openWindow(`${page}#/approvals`);
}

worker.onpush = (/** @type {any} */ event) => event.waitUntil(tell());
worker.onmessage = (/** @type {any} */ event) => event.waitUntil(event.data ? tell() : withdraw());
worker.onnotificationclick = (/** @type {any} */ event) => event.waitUntil(openApprovals());
