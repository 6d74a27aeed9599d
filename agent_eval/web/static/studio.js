// What the pages do. Markup comes only from the server's templates; whatever else is shown is set as text.
import { read, showChosen } from "./forms.js";

const PAUSE = 350;
const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
const parsed = (text) => new DOMParser().parseFromString(text, "text/html");

async function request(method, address, body) {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server cannot be reached.\nIs `agent-eval serve` still running?");
  });
  if (response.ok) return response;
  const { place, cause, remedy } = await response.json().catch(() => ({ cause: "The server failed. See its log." }));
  throw new Error(`${place ? `${place}: ` : ""}${cause}\n${remedy ?? ""}`);
}

function message(text, role) {
  return Object.assign(document.createElement("div"), { className: role, role, textContent: text });
}

function toast(text, role = "alert") {
  document.querySelector(".toast")?.remove();
  const box = document.body.appendChild(message(text, role));
  box.classList.add("toast");
  box.onclick = () => box.remove();
  if (role === "status") pause(3000).then(() => box.remove());
}

// The editor: a form with data-base also sends what it showed at first, so that only changes reach the file.
showChosen();
const bench = document.querySelector("form[data-preview]");
const content = ({ scenario = {}, suite = {} }) => ({ scenario, suite });
const base = bench && "base" in bench.dataset ? content(read(bench)) : undefined;
const bodyOf = (form) => (form === bench && base ? { ...read(form), ...content(read(form)), base } : read(form));
let edited = false;
addEventListener("beforeunload", (event) => base && edited && event.preventDefault());

// data-preview: after each change, show what sending the form would do. One request goes at a time.
let [stale, previewing] = [false, false];
const outlook = bench?.querySelector("[data-outlook]");
const invitation = outlook?.firstElementChild;

async function outlookOf(form) {
  try {
    const body = bodyOf(form);
    if (body[form.dataset.needs]?.length === 0) return [invitation];
    return parsed(await (await request("POST", form.dataset.preview, body)).text()).body.childNodes;
  } catch (error) {
    return [message(error.message, "alert")];
  }
}

async function preview(wait = PAUSE) {
  stale = outlook.ariaBusy = true;
  if (previewing) return;
  for (previewing = true; stale; ) {
    await pause(wait);
    stale = false;
    const shown = await outlookOf(bench);
    if (!stale) outlook.replaceChildren(...shown);
  }
  previewing = outlook.ariaBusy = false;
}
if (bench && !("patient" in bench.dataset)) preview(0);

function changed(control) {
  showChosen();
  if (!bench?.contains(control)) return;
  edited = true;
  preview();
}

// data-load: a choice brings one part of the page up to date. What data-keep names stays as it was edited.
async function load(select) {
  const address = new URL(location);
  const asked = select.dataset.as ? [[select.dataset.as, select.value]] : new URLSearchParams(select.value);
  for (const [key, value] of asked) address.searchParams.set(key, value);
  const chosen = select.value;
  const fresh = parsed(await (await request("GET", address)).text()).getElementById(select.dataset.load);
  if (select.value !== chosen) return;
  const old = document.getElementById(select.dataset.load);
  const kept = new Map([...old.querySelectorAll("[data-keep]")].map((part) => [part.dataset.keep, part]));
  for (const part of fresh.querySelectorAll("[data-keep]")) part.replaceWith(kept.get(part.dataset.keep) ?? part);
  old.replaceWith(fresh);
  changed(select);
}

addEventListener("input", ({ target }) => {
  const { dataset } = target;
  if ("submit" in dataset) target.form.submit();
  if (dataset.load) load(target).catch((error) => toast(error.message));
  // Files that cannot share a run exclude each other.
  for (const other of dataset.group ? target.form.querySelectorAll("[data-group]") : []) {
    if (other.dataset.group !== dataset.group) other.checked = false;
  }
  changed(target);
});

addEventListener("click", ({ target }) => {
  if (target.matches("[data-add]")) {
    const template = target.previousElementSibling;
    template.before(template.content.cloneNode(true));
    changed(target);
    template.previousElementSibling.querySelector("input, select, textarea")?.focus();
  } else if (target.matches("[data-remove]")) {
    const parent = target.closest(".row").parentElement;
    target.closest(".row").remove();
    parent.querySelector(":scope > [data-add]")?.focus();
    changed(parent);
  }
});

// data-send: the form is a request of the API. data-then is where to go next, filled in from the answer.
addEventListener("submit", async (event) => {
  const form = event.target;
  const { send, then, ask, done } = form.dataset;
  if (!send) return;
  event.preventDefault();
  if (form.inert || (ask && !confirm(ask))) return;
  try {
    const body = bodyOf(form);
    form.inert = true;
    const response = await request(...send.split(" "), body);
    const answer = then?.includes("{") ? await response.json() : {};
    edited = false;
    sessionStorage.done = done ?? "";
    if (!then) return location.reload();
    location = then.replace(/{(\w+)}/g, (_, key) => encodeURIComponent(answer[key] ?? "")).replace(/&\w+=$/, "");
  } catch (error) {
    toast(error.message);
    form.inert = false;
  }
});
if (sessionStorage.done) toast(sessionStorage.done, "status");
sessionStorage.done = "";

// In the larger forms, Enter in a field must not start a run or save.
bench?.addEventListener("keydown", (event) => event.key === "Enter" && event.target.matches("input") && event.preventDefault());

// data-refresh: keep #live up to date, and follow the page when it turns into another.
for (let live, last; (live = document.querySelector("#live[data-refresh]")); ) {
  last ??= live.outerHTML;
  await pause(Number(live.dataset.refresh));
  const response = document.hidden ? null : await fetch(location).catch(() => null);
  if (!response) continue;
  const fresh = response.redirected ? null : parsed(await response.text()).querySelector("#live[data-refresh]");
  if (!fresh) {
    location.replace(response.url);
    break;
  }
  if (fresh.outerHTML !== last) live.replaceWith(fresh);
  last = fresh.outerHTML;
}
