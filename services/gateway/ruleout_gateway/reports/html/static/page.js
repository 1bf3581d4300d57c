// Applies live updates and submits forms without a page load. Every page and form also works without this script.
"use strict";

const RECONNECT_DELAY_MS = 2000;
const LIST_REFRESH_INTERVAL_MS = 5000;

const parseHtml = (html) => new DOMParser().parseFromString(html, "text/html");
const getVersion = (page) => Number(page.querySelector("[data-version]")?.dataset.version ?? 0);
const getParts = (page) => [...page.querySelectorAll("[data-part]")];
const setText = (id, text) => {
  const element = document.getElementById(id);
  if (element.textContent !== text) element.textContent = text;
};

const htmlByPartId = new Map(getParts(document).map((part) => [part.id, part.innerHTML]));
let version = getVersion(document);

// Keyed by element id, and retained while the element is not in the document.
const draftFormsById = new Map();
const isOpenById = new Map();

// Replace each `data-part` that differs in `page`, and preserve open state, unsent input and focus.
function applyUpdate(page) {
  if (getVersion(page) < version) return;
  version = getVersion(page);
  const focusedElement = document.activeElement;
  const findFocusTarget = createLocator(focusedElement);
  for (const part of getParts(page)) {
    if (htmlByPartId.get(part.id) === part.innerHTML) continue;
    htmlByPartId.set(part.id, part.innerHTML);
    for (const details of part.querySelectorAll("details")) details.open = isOpenById.get(details.id) ?? details.open;
    for (const form of part.querySelectorAll("form")) if (draftFormsById.has(form.id)) restoreDraft(draftFormsById.get(form.id), form);
    document.getElementById(part.id)?.replaceWith(part);
  }
  if (document.activeElement !== focusedElement) {
    (focusedElement.isConnected ? focusedElement : (findFocusTarget() ?? document.querySelector("main"))).focus({ preventScroll: true });
  }
  const headline = document.querySelector(".verdict h2");
  if (headline) setText("announcer", headline.textContent);
}

// Move the text fields of `form` into `newForm`, which preserves their selection. For selects and radio buttons,
// copy only the value, because their options may have changed.
function restoreDraft(form, newForm) {
  for (const field of form.querySelectorAll("input:not([type=hidden], [type=radio]), textarea")) {
    newForm.elements[field.name]?.replaceWith(field);
  }
  for (const select of newForm.querySelectorAll("select")) select.value = form.elements[select.name].value;
  const checkedValue = form.querySelector("input:checked")?.value;
  for (const radio of newForm.querySelectorAll("[type=radio]")) radio.checked = radio.value === checkedValue;
  newForm.querySelector(".error-message").textContent = form.querySelector(".error-message").textContent;
  Object.assign(newForm.dataset, form.dataset);
  draftFormsById.set(newForm.id, newForm);
}

// Return a function that finds the element at the position of `element` after its part was replaced.
function createLocator(element) {
  const ancestor = element.closest("[id]") ?? document.body;
  const index = [...ancestor.querySelectorAll(element.tagName)].indexOf(element);
  return () => document.getElementById(ancestor.id)?.querySelectorAll(element.tagName)[index];
}

// Reload the page's parts. Return false if the session has ended.
async function refreshPage() {
  try {
    const response = await fetch(location.href);
    const page = parseHtml(await response.text());
    if (response.ok) applyUpdate(page);
    const errorMessage = response.status === 401 ? "You are signed out. Reload to sign in." : page.querySelector(".error-message")?.textContent;
    setText("connection", response.ok ? "" : errorMessage || "Ruleout does not answer. Trying again.");
    return response.status !== 401;
  } catch {
    setText("connection", "The connection is lost, so this page may be out of date. Trying again.");
    return true;
  }
}

// Apply the events of the stream at `url`. A hidden tab closes it, because a browser allows six connections per host.
function subscribeToUpdates(url) {
  let stream, timer;
  const disconnect = () => {
    stream?.close();
    clearTimeout(timer);
  };
  const scheduleReconnect = () => {
    disconnect();
    timer = setTimeout(connect, RECONNECT_DELAY_MS);
  };
  function connect() {
    disconnect();
    if (document.hidden) return;
    stream = new EventSource(`${url}?after=${version}`);
    stream.addEventListener("open", () => setText("connection", ""));
    stream.addEventListener("view", (event) => applyUpdate(parseHtml(event.data)));
    stream.addEventListener("rest", scheduleReconnect);
    stream.addEventListener("error", async () => {
      disconnect();
      if (await refreshPage()) scheduleReconnect();
    });
  }
  document.addEventListener("visibilitychange", connect);
  addEventListener("online", connect);
  connect();
}

// Submit `form` and apply the response. Return an error message if the server rejects it.
async function submitForm(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  // A retry after a lost response reuses the key, so that the action is applied once.
  form.dataset.idempotencyKey ??= crypto.getRandomValues(new Uint32Array(3)).join("-");
  const headers = { "Idempotency-Key": `${form.dataset.idempotencyKey}-${button?.value ?? ""}` };
  const response = await fetch(form.getAttribute("action"), { method: "POST", body, headers });
  const page = parseHtml(await response.text());
  if (!response.ok) return page.querySelector(".error-message")?.textContent || `Refused with status ${response.status}.`;
  if (response.redirected && new URL(response.url).pathname !== location.pathname) return location.assign(response.url);
  const currentForm = document.getElementById(form.id) ?? form;
  currentForm.reset();
  delete currentForm.dataset.idempotencyKey;
  draftFormsById.delete(form.id);
  const collapsible = currentForm.closest("details.action");
  if (collapsible) isOpenById.set(collapsible.id, (collapsible.open = false));
  applyUpdate(response.redirected && location.search ? parseHtml(await (await fetch(location.href)).text()) : page);
  if (!response.redirected) document.getElementById("reply").scrollIntoView();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches("[data-in-place]")) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".error-message").textContent = "";
  const errorMessage = await submitForm(form, event.submitter).catch(() => "Ruleout does not answer. What you typed is kept: try again.");
  form.ariaBusy = null;
  if (errorMessage) (document.getElementById(form.id) ?? form).querySelector(".error-message").textContent = errorMessage;
});

document.addEventListener("input", (event) => {
  const form = event.target.closest("[data-in-place]");
  if (!form) return;
  draftFormsById.set(form.id, form);
  delete form.dataset.idempotencyKey;
});

document.addEventListener("click", async ({ target }) => {
  const toggledDetails = target.closest("summary")?.parentElement;
  if (toggledDetails) isOpenById.set(toggledDetails.id, !toggledDetails.open);
  const linkTarget = document.getElementById(target.closest("a[href^='#']")?.hash.slice(1));
  if (linkTarget?.matches("details")) isOpenById.set(linkTarget.id, (linkTarget.open = true));
  if (target.matches("button.copy")) {
    getSelection().selectAllChildren(target.previousElementSibling);
    await navigator.clipboard?.writeText(target.previousElementSibling.textContent);
    setText("announcer", navigator.clipboard ? "Copied" : "Selected");
  }
});

document.addEventListener("keydown", (event) => {
  const searchField = document.querySelector("input[type=search]");
  if (event.key === "/" && searchField && !event.target.form) {
    event.preventDefault();
    searchField.select();
  }
});

const liveView = document.querySelector("[data-live]");
if (liveView) subscribeToUpdates(liveView.dataset.live);
if (document.getElementById("listing")) setInterval(() => document.hidden || refreshPage(), LIST_REFRESH_INTERVAL_MS);
