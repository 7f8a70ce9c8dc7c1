// The page works without this script. With it, times are in the reader's zone, and the screen follows the cluster.
"use strict";

const live = document.querySelector("#screen[data-live]");
const offline = document.querySelector("#offline p");
const OFFLINE_AFTER = 4000;
const RECONNECT_AFTER = 3000;
const TYPING_PAUSE = 150;

document.cookie = `turndown-zone=${Intl.DateTimeFormat().resolvedOptions().timeZone}; path=/; max-age=31536000; samesite=lax`;

const same = (a, b) => a.nodeName === b.nodeName && a.id === b.id;

// morph changes only what differs, so that focus, an open dialog and half-typed text all stay.
function morph(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, next);
}

function morphChildren(old, next) {
  let at = old.firstChild;
  const removeUntil = (end) => {
    while (at !== end) {
      const gone = at;
      at = at.nextSibling;
      gone.remove();
    }
  };
  for (const child of [...next.childNodes]) {
    let match = at;
    while (child.id && match && !same(match, child)) match = match.nextSibling;
    if (match && same(match, child)) {
      removeUntil(match);
      morph(match, child);
      at = match.nextSibling;
    } else {
      old.insertBefore(child, at);
    }
  }
  removeUntil(null);
}

let stream, warning, reconnecting, typing;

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
    const next = document.createElement("template");
    next.innerHTML = data;
    morphChildren(live, next.content);
    document.title = live.querySelector("[data-title]").dataset.title;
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

if (live) {
  document.addEventListener("visibilitychange", connect);
  document.addEventListener("input", search);
  connect();
}
