// The server draws everything. This sends forms, keeps cards current, and keeps them still under the pointer.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const ARMING_MS = 700;
const LINGER_MS = 6000;
const HIDDEN_POLL_MS = 20000;

// Signing in

const [, ROOT, PAGE] = location.pathname.match(/^(.*?\/)(?:s\/[0-9a-f]{32}\/)?([^/]*)$/);
// Unlike a cookie, this storage is closed to other ports of the same host.
const session = () => JSON.parse(localStorage.getItem(`session ${ROOT}`)) ?? {};

const post = (url, key, fields) =>
  fetch(url, { method: "POST", headers: { "X-Nodgate-Key": key ?? "" }, body: JSON.stringify(fields) });

async function signIn() {
  const code = location.hash.slice(1);
  history.replaceState(null, "", "sign-in");
  addEventListener("hashchange", () => location.reload());
  const random = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  const folder = `${ROOT}s/${random.join("")}/`;
  const response = await post(`${folder}sign-in`, code, {}).catch(() => null);
  if (!response?.ok) return ($("#sign-in").hidden = false);
  // Tabs of the session that this replaces follow it here.
  const earlier = session();
  localStorage.setItem(`session ${ROOT}`, JSON.stringify({ folder, key: (await response.json()).key }));
  if (earlier.folder) await post(`${earlier.folder}sign-out`, earlier.key, {}).catch(() => null);
  location.replace(folder);
}

/** Leads from a bookmark, or from a colleague's link, to the same page of this browser's session. */
async function resume() {
  const { folder } = session();
  const response = folder && (await fetch(`${folder}news`).catch(() => null));
  if (response?.ok) location.replace(folder + PAGE + location.search);
  else $("#signed-out").hidden = false;
}

// Times

const skew = document.body.dataset.now - Date.now();
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const date = { month: "short", day: "numeric" };
const STYLES = { date, time: clock, second: { ...clock, second: "2-digit" }, full: { ...date, ...clock } };

function showTimes(root) {
  const language = document.documentElement.lang;
  for (const time of $$("time", root)) {
    const at = new Date(time.dateTime);
    time.textContent = at.toLocaleString(language, STYLES[time.dataset.style]);
    time.title = at.toLocaleString(language, { dateStyle: "full", timeStyle: "long" });
  }
}

function countDown() {
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  for (const timer of $$(".countdown")) {
    const left = Math.max(0, Math.round((timer.dataset.deadline - Date.now() - skew) / 1000));
    const lead = left < 3600 ? Math.floor(left / 60) : `${Math.floor(left / 3600)}:${two(left / 60)}`;
    timer.textContent = left >= 86400 ? `${Math.round(left / 86400)} ${timer.dataset.day}` : `${lead}:${two(left)}`;
    timer.classList.toggle("soon", left < 60);
  }
}

// Cards

const list = $("#cards");

/** A click that was aimed at something else must not land on what has just appeared or moved. */
function disarm(card) {
  const controls = $$("button:not([hidden]), .pick", card);
  for (const control of controls) control.disabled = true;
  clearTimeout(card.arming);
  card.arming = setTimeout(() => controls.forEach((control) => (control.disabled = false)), ARMING_MS);
}

const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) target.dataset.seen = "";
}, { rootMargin: "-56px 0px 0px" });

/** A card counts as seen once both its ends have been on the screen. */
const watch = (card) => $$(".head, .actions", card).forEach((end) => sight.observe(end));

function steadily(change) {
  const place = (card) => Math.round(($(".actions", card) ?? card).getBoundingClientRect().top);
  const before = new Map($$(".card").map((card) => [card, place(card)]));
  change();
  for (const card of $$(".card")) if (before.get(card) !== place(card)) disarm(card);
  showPicked();
}

/** While it waits only its tally changes, which keeps what is being typed. Once ended, it keeps its room. */
function replaceCard(old, card) {
  if (card.matches(".waits")) {
    old.dataset.stamp = card.dataset.stamp;
    return $(".status", old)?.replaceWith($(".status", card));
  }
  if (old.parentElement.matches("#cards, [data-listed]")) {
    card.style.height = `${old.getBoundingClientRect().height}px`;
    card.tabIndex = 0;
    card.endedAt = Date.now();
  }
  const focused = old.contains(document.activeElement);
  old.replaceWith(card);
  if (focused) card.focus({ preventScroll: true });
}

function clearEnded(age) {
  const ended = $$("#cards .ended").filter((card) => !(Date.now() - card.endedAt < age));
  if (ended.length) steadily(() => ended.forEach((card) => card.remove()));
}

/** Only while nobody could be aiming at the list. A finger gives no such sign, so on a phone cards stay. */
function tidy() {
  const aiming = !matchMedia("(hover: hover)").matches || $("main:hover, .waits:focus-within");
  if (document.hidden || !aiming) clearEnded(LINGER_MS);
}

function showPicked() {
  if (!list) return;
  const picked = $$(".pick:checked").map((box) => box.value);
  if (picked.length && $("#picked").hidden) disarm($("#picked"));
  $("#picked").hidden = !picked.length;
  $("#picked [name=id]").value = picked.join(" ");
  $("#picked-count").textContent = picked.length;
}

const title = document.title;

async function readNews() {
  const have = $$(".card[data-live]").slice(-200).map(({ dataset }) => `${dataset.name}.${dataset.stamp}`);
  const query = { have: have.join(" "), listed: list || $("[data-listed]") ? 1 : "", arrivals: list ? 1 : "" };
  const response = await fetch(`news?${new URLSearchParams(query)}`);
  if ([401, 403].includes(response.status)) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  const news = await response.json();
  const arrived = document.createElement("template");
  arrived.innerHTML = news.cards.join("");
  steadily(() => {
    for (const card of [...arrived.content.children]) {
      const old = document.getElementById(card.id);
      // New cards only ever go at the end.
      if (old) replaceCard(old, card);
      else if (list) watch(list.appendChild(card));
    }
  });
  countDown();
  $("#count").textContent = $("#count").dataset.count = news.pending;
  document.title = news.pending ? `(${news.pending}) ${title}` : title;
  if ($("#mode").innerHTML !== news.mode) $("#mode").innerHTML = news.mode;
  if (list) $("#more").hidden = news.pending <= $("#more").dataset.shown;
  if ($("#story") && news.cards.length) {
    arrived.innerHTML = await (await fetch(location)).text();
    $("#story").replaceWith($("#story", arrived.content));
    showTimes($("#story"));
  }
}

let reading = false;
let more = false;

/** However many changes come, one exchange at a time, with a breath between them. */
async function refresh() {
  more = true;
  if (reading) return;
  reading = true;
  while (more) {
    more = false;
    $("#offline").hidden = await readNews().then(() => true, () => false);
    await new Promise((done) => setTimeout(done, 150));
  }
  reading = false;
}

let stream;

/** A browser gives one host six connections, so a tab that is out of sight holds none. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource("live");
  stream.onmessage = stream.onerror = refresh;
}

// Forms

function toast(message, failed) {
  const box = $("#toast");
  box.textContent = message;
  box.className = failed ? "failed" : "";
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.textContent = ""), failed ? 10000 : 3500);
}

async function submit(event) {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.busy) return;
  const url = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const fields = Object.fromEntries(new FormData(form, event.submitter));
  form.busy = true;
  try {
    const response = await post(url, session().key, fields);
    const { message = document.body.dataset.offline, preview } = await response.json();
    if (preview) return ($(".preview", form).innerHTML = preview);
    // The cards of Waiting and of a request's own page follow by themselves.
    if (response.ok && !form.closest("#cards, #picked, main > .card")) {
      sessionStorage.setItem("toast", message);
      return location.reload();
    }
    if (response.ok && form.id === "picked") {
      for (const box of $$(".pick")) box.checked = false;
      form.reset();
      showPicked();
    }
    toast(message, !response.ok);
    refresh();
  } catch {
    toast(document.body.dataset.offline, true);
  } finally {
    form.busy = false;
  }
}

function toggleDrawer(button) {
  const opening = button.ariaExpanded !== "true";
  for (const other of $$("[aria-controls]", button.closest(".card, .panel"))) {
    const drawer = document.getElementById(other.getAttribute("aria-controls"));
    drawer.hidden = !(opening && other === button);
    other.ariaExpanded = !drawer.hidden;
    if (!drawer.hidden) $("input:not([type=hidden]), textarea", drawer)?.focus();
  }
}

function click({ target }) {
  if (target.matches("[aria-controls]")) toggleDrawer(target);
  if (target.id === "clear") clearEnded(0);
  if (target.id === "pick-all") {
    const boxes = $$(".card:has(.actions[data-seen]) .head[data-seen] .pick:enabled");
    const all = boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = !all;
  }
  if (target.dataset.language) {
    document.cookie = `nodgate_language=${target.dataset.language}; path=${ROOT}; max-age=31536000; samesite=strict`;
    location.reload();
  }
  showPicked();
}

if ($("#sign-in")) {
  signIn();
} else if ($("#signed-out")) {
  resume();
} else if ($("#toast")) {
  showTimes(document);
  countDown();
  toast(sessionStorage.getItem("toast") ?? "");
  sessionStorage.removeItem("toast");
  document.addEventListener("submit", submit);
  document.addEventListener("click", click);
  document.addEventListener("input", ({ target }) => target.form?.querySelector(".preview")?.replaceChildren());
  $("#whose")?.addEventListener("change", ({ target }) => target.form.submit());
  document.addEventListener("visibilitychange", listen);
  listen();
  for (const card of $$(".card")) watch(card);
  setInterval(() => (countDown(), tidy()), 1000);
  setInterval(() => (document.hidden ? refresh() : stream.readyState === EventSource.CLOSED && listen()), HIDDEN_POLL_MS);
}
