// The page works without this script. With it, times are in the reader's zone, and the screen follows the cluster.
"use strict";

const live = document.querySelector("#screen[data-live]");
const offline = document.querySelector("#offline p");
const notice = document.querySelector("#notice");
const OFFLINE_AFTER = 4000;
const RECONNECT_AFTER = 3000;
const TYPING_PAUSE = 150;
// A click that leads nowhere, as when the reader stops it, locks the page for this long.
const SUBMIT_TIMEOUT = 10000;
const OPEN_DIALOG = "[popover][data-open]";

document.cookie = `turndown-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

// An element is only ever updated to one with the same key, so what has the focus never turns into another control.
const key = (node) => `${node.nodeName} ${node.id || node.getAttribute?.("href") || node.getAttribute?.("name") || ""}`;
const hasDialog = (node) => Boolean(node.matches?.(OPEN_DIALOG) || node.querySelector?.(OPEN_DIALOG));
const isReadersOwn = (attribute) => attribute === "open" || attribute === "data-open" || attribute === "tabindex";

// morph changes only what differs, so that focus, open dialogs and folds, and half-typed text all stay.
function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && !isReadersOwn(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, next);
}

function morphChildren(old, next) {
  const unmatched = new Map();
  for (const child of old.childNodes) unmatched.set(key(child), [...(unmatched.get(key(child)) ?? []), child]);
  const wanted = [...next.childNodes].map((child) => {
    const match = unmatched.get(key(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const gone of [...unmatched.values()].flat()) {
    if (!hasDialog(gone)) gone.remove();
  }
  // Moving an element takes its focus and closes its dialog, so the others move around it.
  let at = old.firstChild;
  for (const child of wanted) {
    if (child === at || (child.parentNode === old && (child.contains(document.activeElement) || hasDialog(child)))) {
      at = child.nextSibling;
    } else {
      old.insertBefore(child, at);
    }
  }
}

let stream, warning, reconnecting, typing, latest, submitting, noticeWasTrue;

function show() {
  if (!latest || submitting) return;
  const around = [];
  for (let element = document.activeElement; live.contains(element); element = element.parentElement) around.push(element);
  const next = document.createElement("template");
  next.innerHTML = latest;
  morphChildren(live, next.content);
  // If the focused control has gone, the keyboard stays at its place, on something that Enter does nothing to.
  const place = around.find((element) => element.isConnected);
  if (place && place !== around[0]) {
    place.tabIndex = -1;
    place.focus({ preventScroll: true });
  }
  document.title = live.querySelector("[data-title]").dataset.title;
  checkNotice();
}

// A notice tells of the reader's own hold, or of its end, and goes once that is no longer so.
function checkNotice() {
  if (!notice) return;
  const { namespace, hold } = notice.dataset;
  const own = live.querySelector(`[data-namespace="${CSS.escape(namespace)}"]`)?.dataset.holds;
  const isTrue = own !== undefined && (hold ? own.split(" ").includes(hold) : own === "");
  if (noticeWasTrue && !isTrue) notice.remove();
  noticeWasTrue ||= isTrue;
}

function connect() {
  stream?.close();
  clearTimeout(reconnecting);
  // A browser opens only six connections to a host, so a hidden tab gives its own back.
  if (document.hidden) return;
  stream = new EventSource(location.pathname + location.search);
  stream.onmessage = ({ data }) => {
    clearTimeout(warning);
    warning = undefined;
    offline.hidden = true;
    latest = data;
    show();
    live.dataset.live = "connected";
  };
  stream.onerror = () => {
    warning ??= setTimeout(() => (offline.hidden = false), OFFLINE_AFTER);
    if (stream.readyState === EventSource.CLOSED) reconnecting = setTimeout(connect, RECONNECT_AFTER);
  };
}

// The list follows the search as it is typed: the address changes, and the stream with it.
function search({ target: { form } }) {
  if (form?.id !== "search") return;
  clearTimeout(typing);
  typing = setTimeout(() => {
    const address = new URL(form.action);
    address.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", address);
    connect();
  }, TYPING_PAUSE);
}

function unlock() {
  clearTimeout(submitting);
  submitting = undefined;
  document.body.removeAttribute("aria-busy");
  show();
}

// The second click of a double click may land on the next page, or on a dialog that the first has opened.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (submitting) return event.preventDefault();
  submitting = setTimeout(unlock, SUBMIT_TIMEOUT);
  document.body.setAttribute("aria-busy", "true");
});
window.addEventListener("pageshow", ({ persisted }) => persisted && unlock());

// A typed end and a chosen one exclude each other.
document.addEventListener("input", ({ target }) => {
  if (target.name === "for") target.form.elements.until.value = "";
  if (target.name === "until" && target.value) target.form.querySelectorAll("[name=for]").forEach((choice) => (choice.checked = false));
});

if (live) {
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("input", search);
  document.addEventListener("beforetoggle", ({ target, newState }) => target.toggleAttribute("data-open", newState === "open"), true);
  // What stayed only for its open dialog goes now.
  document.addEventListener("toggle", ({ target, newState }) => target.popover && newState === "closed" && show(), true);
  checkNotice();
  connect();
}
