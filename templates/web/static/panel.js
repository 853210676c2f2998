// The server draws everything. This sends forms, keeps cards current, and keeps them still under the pointer.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

const ARMING_MS = 700;
const LINGER_MS = 6000;
const HIDDEN_POLL_MS = 20000;
// The server speaks every ten seconds. A connection can die without a sign.
const SILENCE_MS = 12000;
const SLOW_MS = 3000;
const GIVE_UP_MS = 20000;

// Signing in

const [, ROOT, PAGE] = location.pathname.match(/^(.*?\/)(?:s\/[0-9a-f]{32}\/)?([^/]*)$/);
// Unlike a cookie, this storage is closed to other ports of the same host.
const session = () => JSON.parse(localStorage.getItem(`session ${ROOT}`)) ?? {};

const get = (url, options) => fetch(url, { signal: AbortSignal.timeout(GIVE_UP_MS), ...options });
const post = (url, key, fields) =>
  get(url, { method: "POST", headers: { "X-Nodgate-Key": key ?? "" }, body: JSON.stringify(fields) });
const isSignedOut = (response) => [401, 403].includes(response?.status);

/** Any other failure is the network's or the service's, and says nothing about the link or the session. */
function explain(response, page, again) {
  $(page).hidden = !isSignedOut(response);
  $("#unreachable").hidden = isSignedOut(response);
  $("#unreachable button").onclick = again;
}

async function signIn(code, folder) {
  const response = await post(`${folder}sign-in`, code, {}).catch(() => null);
  if (!response?.ok) return explain(response, "#sign-in", () => signIn(code, folder));
  // Tabs of the session that this replaces follow it here.
  const earlier = session();
  localStorage.setItem(`session ${ROOT}`, JSON.stringify({ folder, key: (await response.json()).key }));
  if (earlier.folder) await post(`${earlier.folder}sign-out`, earlier.key, {}).catch(() => null);
  location.replace(folder);
}

function followLink() {
  const code = location.hash.slice(1);
  history.replaceState(null, "", "sign-in");
  addEventListener("hashchange", () => location.reload());
  const random = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0"));
  signIn(code, `${ROOT}s/${random.join("")}/`);
}

/** Leads from a bookmark, or from a colleague's link, to the same page of this browser's session. */
async function resume() {
  const { folder } = session();
  const response = folder ? await get(`${folder}news`).catch(() => null) : { status: 401 };
  if (response?.ok) location.replace(folder + PAGE + location.search);
  else explain(response, "#signed-out", resume);
}

// Times

const skew = document.body.dataset.now - Date.now();
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const date = { month: "short", day: "numeric" };
const STYLES = { date, time: clock, second: { ...date, ...clock, second: "2-digit" }, full: { ...date, ...clock } };

function showTimes(root) {
  const language = document.documentElement.lang;
  for (const time of $$("time", root)) {
    const at = new Date(time.dateTime);
    const style = STYLES[time.dataset.style];
    const year = style.day && at.getFullYear() !== new Date().getFullYear() ? "numeric" : undefined;
    time.textContent = at.toLocaleString(language, { ...style, year });
    time.title = at.toLocaleString(language, { dateStyle: "full", timeStyle: "long" });
  }
}

/** A person types local time, and the address holds milliseconds. */
function showMoments() {
  for (const input of $$("[data-moment]")) {
    const field = input.form.elements[input.dataset.moment];
    field.value = field.dataset.drawn ??= field.value;
    const at = new Date(Number(field.value));
    if (field.value) input.valueAsNumber = Math.floor(at / 60000 - at.getTimezoneOffset()) * 60000;
    input.onchange = () => (field.value = input.value && Math.max(0, new Date(input.value).getTime()));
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
function disarm(target) {
  const controls = $$("button:not(:disabled[hidden]:empty), .pick", target);
  for (const control of controls) control.disabled = true;
  clearTimeout(target.arming);
  target.arming = setTimeout(() => controls.forEach((control) => (control.disabled = false)), ARMING_MS);
}

const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) if (isIntersecting) target.dataset.seen = "";
}, { rootMargin: "-56px 0px 0px" });

/** A card counts as seen once both its ends have been on the screen. */
const watch = (card) => $$(".head, .actions", card).forEach((end) => sight.observe(end));

function steadily(change) {
  const targets = () => $$(".card, form[method=post]:is([data-part], [data-part] *)");
  const place = (target) => Math.round(($(".actions", target) ?? target).getBoundingClientRect().top);
  const before = new Map(targets().map((target) => [target, place(target)]));
  change();
  for (const target of targets()) if (before.get(target) !== place(target)) disarm(target);
  showPicked();
}

const listFor = (card) => (card.matches("[data-others]") && $("#others")) || list;

/** If only its tally changes, what is being typed stays. Once ended, it keeps its room. */
function replaceCard(old, card) {
  if (card.matches(".waits") && old.id === card.id && old.dataset.stamp.slice(0, 6) === card.dataset.stamp.slice(0, 6)) {
    old.dataset.stamp = card.dataset.stamp;
    return $(".status", old)?.replaceWith($(".status", card));
  }
  if (list && !card.matches(".waits")) {
    card.style.height = `${old.getBoundingClientRect().height}px`;
    card.tabIndex = 0;
  }
  card.endedAt = Date.now();
  const focused = old.contains(document.activeElement);
  old.replaceWith(card);
  if (card.matches("#others > .waits:not([data-others])")) list.append(card);
  if (focused) card.focus({ preventScroll: true });
  watch(card);
}

/** Removes what has ended, and moves down what now waits only for others. */
function clearEnded(age) {
  const done = $$(":is(#cards, #others) > .ended, main:has(#others) #cards > [data-others]");
  const due = done.filter((card) => !(Date.now() - card.endedAt < age));
  if (due.length) steadily(() => due.forEach((card) => (card.matches(".ended") ? card.remove() : listFor(card).append(card))));
}

/** Only while nobody could be aiming at the list. A finger gives no such sign, so on a phone cards stay. */
function tidy() {
  const aiming = !matchMedia("(hover: hover)").matches || $("main:hover, .waits:focus-within, .card input:focus");
  if (document.hidden || !aiming) clearEnded(LINGER_MS);
}

function showPicked() {
  const bar = $("#picked");
  if (!bar) return;
  for (const box of $$(".card:has(.edit:not([hidden])) .pick")) box.checked = false;
  const picked = $$(".pick:checked");
  if (picked.length && bar.hidden) disarm(bar);
  if (!picked.length) bar.reset(); // A note is for one batch.
  bar.hidden = !picked.length;
  bar.elements.id.value = picked.map((box) => box.value).join(" ");
  $("[formaction]", bar).hidden = !picked.some((box) => box.matches("[data-approvable]"));
  $("#picked-count").textContent = picked.length;
}

// Parts: the elements, each with an ID, that follow the service. One that is a list holds only parts.

function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Remembers each part as the server drew it. */
function adopt(root) {
  for (const part of $$("[data-part]", root)) part.drawn = part.outerHTML;
  showTimes(root);
  return root;
}

const isEdited = (field) =>
  field.options
    ? field.selectedIndex !== Math.max(0, [...field.options].findIndex((option) => option.defaultSelected))
    : field.value !== field.defaultValue;
const hasDraft = (part) => $$("input, textarea, select", part).some((field) => !field.closest("[data-disposable]") && isEdited(field));

function updatePart(old, part) {
  if (old.dataset.part === "list") {
    const wanted = [...part.children];
    const ids = new Set(wanted.map((child) => child.id));
    for (const child of [...old.children]) if (!ids.has(child.id)) child.remove();
    let next = old.firstElementChild;
    for (const child of wanted) {
      const same = document.getElementById(child.id);
      if (!same) old.insertBefore(child, next);
      else (next = same.nextElementSibling), updatePart(same, child);
    }
  } else if (old.drawn !== part.drawn && !hasDraft(old)) {
    if (old.matches(".drawer")) part.hidden = old.hidden;
    old.replaceWith(part);
  }
}

function updateParts(html) {
  for (const part of $$("[data-part]:not([data-part] *)", adopt(parsed(html)))) {
    const old = document.getElementById(part.id);
    if (old) updatePart(old, part);
  }
}

// News

const title = document.title;
let version;
let partsDue = false;

async function read(url) {
  const response = await get(url);
  if (isSignedOut(response)) location.reload();
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

function showCards({ cards, successors }) {
  const arrived = parsed(cards.join(""));
  for (const [name, successor] of Object.entries(successors)) {
    const [old, card] = [document.getElementById(`card-${name}`), arrived.getElementById(`card-${successor}`)];
    if (old && card && !document.getElementById(card.id)) replaceCard(old, card);
    else old?.remove();
  }
  for (const card of [...arrived.children]) {
    const old = document.getElementById(card.id);
    // New cards only ever go at the end of their list.
    if (old) replaceCard(old, card);
    else if (list) watch(listFor(card).appendChild(card));
  }
}

async function readNews() {
  const have = $$(".card[data-live]").slice(-200).map(({ dataset }) => `${dataset.name}.${dataset.stamp}`);
  const query = new URLSearchParams({ have: have.join(" "), arrivals: list?.dataset.arrivals ?? "" });
  const news = await (await read(`news?${query}`)).json();
  steadily(() => (showCards(news), updateParts(news.parts)));
  countDown();
  $("#count").textContent = $("#count").dataset.count = news.pending;
  document.title = news.pending ? `(${news.pending}) ${title}` : title;
  if ($("#more")) $("#more").hidden = news.pending <= $$(".waits").length;
  if ($("[data-follows], #restoring") && (partsDue || ($("[data-follows]") && version !== news.version))) {
    partsDue = false;
    const page = await get(location.href);
    // What the page is about may be gone. Its refusal says so.
    if (page.status === 404) location.reload();
    const html = await page.text();
    steadily(() => updateParts(html));
    if (page.ok) version = news.version;
  }
}

function showOffline(offline) {
  $("#offline").hidden = !offline;
  document.body.classList.toggle("offline", offline);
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
    const started = Date.now();
    const slow = setTimeout(showOffline, SLOW_MS, true);
    showOffline(await readNews().then(() => false, () => true));
    clearTimeout(slow);
    await new Promise((done) => setTimeout(done, Math.min(SLOW_MS, Math.max(150, 2 * (Date.now() - started)))));
  }
  reading = false;
}

let stream;
let heardAt = Date.now();
let openedAt;

/** A browser gives one host six connections, so a tab that is out of sight holds none. */
function listen() {
  stream?.close();
  if (document.hidden) return;
  openedAt = Date.now();
  stream = new EventSource("live");
  stream.onmessage = () => ((heardAt = Date.now()), refresh());
  stream.onerror = () => ((heardAt = 0), refresh());
}

/** While the stream is silent, the page asks instead. That also serves behind a proxy that buffers. */
function checkStream() {
  if (document.hidden || Date.now() - heardAt < SILENCE_MS) return;
  refresh();
  if (Date.now() - openedAt >= SILENCE_MS) listen();
}

// Forms

function toast(message, failed) {
  const box = $("#toast");
  box.textContent = message;
  box.className = failed ? "failed" : "";
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.textContent = ""), (failed ? 10000 : 3500) + 40 * message.length);
}

function finish(form, { card_page }) {
  if (form.matches("footer *")) return location.reload();
  if (card_page && !list) return location.assign(card_page);
  const id = form.getAttribute("id"); // `form.id` would be its field of that name.
  if (id === "picked") for (const box of $$(".pick")) box.checked = false;
  form.reset();
  const opener = $(`[aria-controls="${id}"][aria-expanded=true]`);
  // The card's own change follows at once, and must find its height as it was.
  if (opener && !form.closest(".card")) toggleDrawer(opener);
  showPicked();
}

async function submit(event) {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  const fields = Object.fromEntries(new FormData(form, submitter));
  form.setAttribute("aria-busy", true);
  submitter?.classList.add("busy");
  const slow = setTimeout(refresh, SLOW_MS);
  try {
    const response = await post(url, session().key, fields);
    const { message = document.body.dataset.offline, ...done } = await response.json();
    const preview = form.dataset.preview ? $(form.dataset.preview) : $(".preview", form);
    if (form.elements.otp) form.elements.otp.value = ""; // Right or wrong, it is of no further use.
    if (preview) preview.innerHTML = done.preview ?? "";
    if (done.preview) {
      disarm(preview); // Scrolling may put its button under the pointer.
      return preview.scrollIntoView({ block: "nearest" });
    }
    toast(message, !response.ok || done.incomplete);
    if (response.ok) finish(form, done);
    partsDue = true;
    refresh();
  } catch {
    toast(document.body.dataset.offline, true);
  } finally {
    clearTimeout(slow);
    form.removeAttribute("aria-busy");
    submitter?.classList.remove("busy");
  }
}

function toggleDrawer(button) {
  const opening = button.getAttribute("aria-expanded") !== "true";
  for (const other of $$("[aria-controls]", button.closest(".card, .panel"))) {
    const drawer = document.getElementById(other.getAttribute("aria-controls"));
    drawer.hidden = !(opening && other === button);
    other.setAttribute("aria-expanded", !drawer.hidden);
  }
  if (!opening) return;
  const drawer = document.getElementById(button.getAttribute("aria-controls"));
  const field = $("input:not([type=hidden]), textarea", drawer);
  const top = button.getBoundingClientRect().top;
  drawer.scrollIntoView({ block: "nearest" });
  field?.focus();
  // Scrolling may have put its button under the finger that opened it.
  if (!field && button.getBoundingClientRect().top !== top) disarm(drawer);
}

function click({ target }) {
  if (target.matches("[aria-controls]")) toggleDrawer(target);
  if (target.id === "clear") clearEnded(0);
  if (target.id === "pick-all") {
    const boxes = $$("#cards .card:has(.actions[data-seen]):not([data-others]) .head[data-seen] .pick:enabled");
    const all = boxes.every((box) => box.checked);
    for (const box of boxes) box.checked = !all;
  }
  if (target.type === "reset") (partsDue = true), refresh();
  if (target.dataset.language) {
    document.cookie = `nodgate_language=${target.dataset.language}; path=${ROOT}; max-age=31536000; samesite=strict`;
    location.reload();
  }
  showPicked();
}

/** Back may bring a page as it was left, with choices that were never those of what it shows. */
function showAgain() {
  for (const form of $$("form:not([data-draft])")) form.reset();
  for (const box of $$(".pick")) box.checked = false;
  showMoments();
  showPicked();
  partsDue = true;
  listen();
}

if ($("#sign-in")) {
  followLink();
} else if ($("#signed-out")) {
  resume();
} else if ($("#toast")) {
  adopt(document);
  showMoments();
  countDown();
  document.addEventListener("submit", submit);
  document.addEventListener("click", click);
  document.addEventListener("input", ({ target }) => target.form?.querySelector(".preview")?.replaceChildren());
  document.addEventListener("visibilitychange", listen);
  addEventListener("pageshow", ({ persisted }) => persisted && showAgain());
  addEventListener("beforeunload", (event) => $$("[data-draft]").some(hasDraft) && event.preventDefault());
  addEventListener("offline", () => showOffline(true));
  addEventListener("online", listen);
  document.body.inert = false;
  listen();
  for (const card of $$(".card")) watch(card);
  setInterval(() => (countDown(), tidy()), 1000);
  setInterval(checkStream, 2000);
  setInterval(() => document.hidden && refresh(), HIDDEN_POLL_MS);
}
