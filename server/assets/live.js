// Keeps the page current by fetching it again, and says so plainly when that fails.

import { morph } from "./morph.js";
import { clock, localise } from "./times.js";

const PATIENCE_MILLIS = 12_000;
// However slow an answer is, a page keeps the gateway busy for no more than a fifth of the time.
const REST_FACTOR = 4;
const LONGEST_REST_MILLIS = 15_000;

const main = document.getElementById("main");
const banner = document.getElementById("connection");
const toggle = document.getElementById("live");

let timer;
let latest = 0;
let isPaused = false;
let trouble = "";
let shownAt = new Date();

function showStatus() {
  const isLive = Number(main.dataset.refresh) > 0;
  const words = trouble && `${trouble} This page is as it was at ${clock(shownAt)}. Trying again…`;
  if (banner.textContent !== words) banner.textContent = words;
  document.body.classList.toggle("disconnected", Boolean(trouble));
  if (!toggle) return;
  toggle.hidden = !isLive;
  toggle.textContent = isPaused ? "Paused" : trouble ? "Offline" : "Live";
  toggle.dataset.state = toggle.textContent.toLowerCase();
  toggle.title = isPaused ? "Update this page again" : "Pause the updates of this page";
}

function schedule(tookMillis = 0) {
  clearTimeout(timer);
  showStatus();
  const every = Number(main.dataset.refresh) * 1000;
  if (every > 0 && !isPaused && !document.hidden) {
    timer = setTimeout(refresh, Math.max(every, Math.min(tookMillis * REST_FACTOR, LONGEST_REST_MILLIS)));
  }
}

/** The page as it is now, or why it cannot be had. With neither, it must be loaded anew. */
async function fetchPage() {
  const options = { headers: { "Sparkgate-Refresh": "1" }, redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MILLIS) };
  try {
    const response = await fetch(location.href, options);
    if (response.ok) return { page: new DOMParser().parseFromString(await response.text(), "text/html") };
    // The login has ended, or the right has.
    if (response.status < 500 && response.status !== 429) return {};
    const problem = await response.json();
    return { why: `The gateway cannot answer: ${problem.detail.replace("; repeat the same request", "")}.` };
  } catch {
    return { why: "The connection to the gateway is lost." };
  }
}

export async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++latest, performance.now()];
  const { page, why } = await fetchPage();
  if (turn !== latest) return;
  const fresh = page?.getElementById("main");
  if (!why && fresh?.dataset.section !== main.dataset.section) return location.reload();
  // A page that is itself a refusal has nothing to be out of date.
  trouble = main.dataset.section && why ? why : "";
  if (fresh) {
    localise(fresh);
    morph(main, fresh);
    document.title = page.title;
    shownAt = new Date();
  }
  schedule(performance.now() - began);
}

function resume() {
  if (Number(main.dataset.refresh) > 0 && !isPaused && !document.hidden) refresh();
}

toggle?.addEventListener("click", () => {
  isPaused = !isPaused;
  schedule();
  resume();
});
document.addEventListener("visibilitychange", resume);
// A filter's URL has only the fields that are filled in.
document.addEventListener("formdata", ({ formData }) => {
  for (const [key, value] of [...formData]) if (value === "") formData.delete(key);
});
localise(document);
schedule();
