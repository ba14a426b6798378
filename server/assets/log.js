// The log's viewer. Only the lines in sight are elements, so a long log costs no more than its text.

import { follow } from "./log-stream.js";

const MAX_LINES = 200_000;
const MAX_LINE_LENGTH = 10_000;
// As in parts.css.
const LINE_PIXELS = 20;
const COLOUR_CODES = /\u001b\[[0-9;]*[A-Za-z]/g;
const ALARMING = /\b(ERROR|FATAL)\b|^(Traceback|Caused by:|Exception in thread)|^[\w.]+(Error|Exception)\b/;

const byId = (name) => document.getElementById(`log-${name}`);
const section = document.getElementById("log");
const [view, words, following] = [byId("view"), byId("words"), byId("follow")];

let stop = new AbortController();
// The last line is the one that is being written. `dropped` counts those that have made room.
let lines, dropped, matches, current, pattern, isTail, isDrawDue;

const count = () => lines.length - (lines.at(-1) === "" ? 1 : 0);
const matchesFrom = (start) => lines.slice(start).flatMap((line, at) => (line.search(pattern) < 0 ? [] : [start + at]));

function append(text) {
  const start = lines.length - 1;
  for (const line of (lines.pop() + text).split("\n")) {
    const plain = line.replace(COLOUR_CODES, "");
    lines.push(plain.length > MAX_LINE_LENGTH ? `${plain.slice(0, MAX_LINE_LENGTH)}… (cut; the download has it all)` : plain);
  }
  if (matches.at(-1) === start) matches.pop();
  if (pattern) for (const at of matchesFrom(start)) matches.push(at);
  isTail ||= count() >= MAX_LINES;
  if (lines.length > MAX_LINES * 1.1) dropOldest(lines.length - MAX_LINES);
  drawSoon();
}

function dropOldest(excess) {
  lines.splice(0, excess);
  dropped += excess;
  const kept = matches.filter((at) => at >= excess);
  current = Math.max(-1, current - (matches.length - kept.length));
  matches = kept.map((at) => at - excess);
  view.scrollTop -= excess * LINE_PIXELS;
}

function row(at) {
  const element = document.createElement("div");
  element.dataset.number = dropped + at + 1;
  element.classList.toggle("alarming", ALARMING.test(lines[at].slice(0, 300)));
  element.classList.toggle("current", at === matches[current]);
  // With its brackets, the pattern makes every second part a match.
  (pattern ? lines[at].split(pattern) : [lines[at]]).forEach((part, position) => {
    element.append(position % 2 ? Object.assign(document.createElement("mark"), { textContent: part }) : part);
  });
  element.dataset.drawn = signature(at);
  return element;
}

const signature = (at) => `${lines[at].length} ${at === matches[current]} ${pattern}`;

function draw() {
  isDrawDue = false;
  view.hidden = count() === 0;
  byId("space").style.height = `${count() * LINE_PIXELS}px`;
  if (following.checked) view.scrollTop = view.scrollHeight;
  const first = Math.max(0, Math.floor(view.scrollTop / LINE_PIXELS) - 20);
  const end = Math.min(count(), first + Math.ceil(view.clientHeight / LINE_PIXELS) + 40);
  // Rows that are still right stay, and so does a selection in them.
  const holder = byId("lines");
  for (const element of [...holder.children]) {
    const at = element.dataset.number - dropped - 1;
    if (at < first || at >= end || element.dataset.drawn !== signature(at)) element.remove();
  }
  for (let at = first, next = holder.firstChild; at < end; at++) {
    if (next && Number(next.dataset.number) === dropped + at + 1) next = next.nextSibling;
    else holder.insertBefore(row(at), next);
  }
  holder.style.top = `${first * LINE_PIXELS}px`;
  const size = `${count().toLocaleString("en")} ${count() === 1 ? "line" : "lines"}`;
  byId("size").textContent = count() === 0 ? "" : isTail ? `The last ${size}; the download has all` : size;
  const place = current < 0 ? `${matches.length.toLocaleString("en")} found` : `${current + 1} of ${matches.length.toLocaleString("en")}`;
  const found = !pattern ? "" : matches.length === 0 ? "No match" : place;
  if (byId("matches").value !== found) byId("matches").value = found;
}

function drawSoon() {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function step(by) {
  if (matches.length > 0) {
    current = (Math.max(current, by < 0 ? 0 : -1) + by + matches.length) % matches.length;
    following.checked = false;
    view.scrollTop = matches[current] * LINE_PIXELS - view.clientHeight / 2;
  }
  draw();
  const mark = view.querySelector(".current mark");
  if (mark) view.scrollLeft = Math.max(0, mark.offsetLeft - view.clientWidth / 2);
}

function search() {
  const escaped = words.value.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  pattern = escaped ? new RegExp(`(${escaped})`, "i") : null;
  [matches, current] = [pattern ? matchesFrom(0) : [], -1];
  step(1);
}

function showState(state, why) {
  const texts = {
    open: "Waiting for the driver's first line…",
    ended: "The log is empty.",
    broken: `The log has broken off: ${why}. Trying again…`,
    refused: `${count() > 0 ? "The rest of the log is missing" : "There is no log"}: ${why}.`,
  };
  byId("status").textContent = !why && count() > 0 ? "" : texts[state];
  byId("download").hidden = state === "refused" && count() === 0;
}

/** Shows one attempt's log, or with none the latest and all that follow. */
function open(attempt) {
  stop.abort();
  stop = new AbortController();
  [lines, dropped, isTail, following.checked] = [[""], 0, false, true];
  byId("lines").replaceChildren();
  search();
  const url = new URL(section.dataset.url, location.href);
  if (attempt) url.searchParams.set("attempt", attempt);
  byId("heading").textContent = attempt ? `Driver log of attempt ${attempt}` : "Driver log";
  byId("latest").hidden = !attempt;
  byId("download").href = url;
  url.searchParams.set("follow", "true");
  url.searchParams.set("tailLines", MAX_LINES);
  const text = (piece) => {
    byId("status").textContent = "";
    append(piece);
  };
  follow(url, stop.signal, { text, state: showState });
}

if (section.dataset.url) {
  let lastTop = 0;
  view.addEventListener("scroll", () => {
    const isAtEnd = view.scrollHeight - view.scrollTop - view.clientHeight < LINE_PIXELS;
    if (view.scrollTop < lastTop && !isAtEnd) following.checked = false;
    if (view.scrollTop > lastTop && isAtEnd && !pattern) following.checked = true;
    lastTop = view.scrollTop;
    drawSoon();
  });
  addEventListener("resize", drawSoon);
  following.addEventListener("change", drawSoon);
  words.addEventListener("input", search);
  words.addEventListener("keydown", ({ key, shiftKey }) => key === "Enter" && step(shiftKey ? -1 : 1));
  byId("search").addEventListener("submit", (event) => event.preventDefault());
  byId("next").addEventListener("click", () => step(1));
  byId("previous").addEventListener("click", () => step(-1));
  document.addEventListener("click", ({ target }) => {
    const attempt = target.closest("[data-attempt]")?.dataset.attempt;
    if (attempt === undefined) return;
    open(attempt);
    section.scrollIntoView();
    words.focus({ preventScroll: true });
  });
  open();
}
