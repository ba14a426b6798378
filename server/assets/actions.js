// Cancel, Rerun, Pause and Resume. Each is safe to repeat: Cancel names its run, and every Rerun from one page has the same key.

import { refresh } from "./live.js";

const PATIENCE_MILLIS = 15_000;
const NO_ANSWER = "The gateway did not answer, so it may or may not have done this. It is safe to try again.";

const random = crypto.getRandomValues(new Uint32Array(3));
const key = `console-${[...random].map((number) => number.toString(16).padStart(8, "0")).join("")}`;

const afterwards = {
  cancel(dialog) {
    dialog.close();
    document.getElementById("main").focus();
    refresh();
  },
  rerun(dialog, { run }) {
    dialog.close();
    location.assign(`./${encodeURIComponent(run.runId)}`);
  },
};

async function call(address, fields = []) {
  const url = new URL(address, location.href);
  for (const [name, value] of fields) url.searchParams.set(name, value);
  const headers = { "Idempotency-Key": key };
  try {
    const response = await fetch(url, { method: "POST", headers, signal: AbortSignal.timeout(PATIENCE_MILLIS) });
    const body = await response.json();
    return response.ok ? { result: body } : { why: `${body.title}: ${body.detail}.` };
  } catch {
    return { why: NO_ANSWER };
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-closes]")) target.closest("dialog").close();
  const dialog = document.getElementById(target.closest("[data-opens]")?.dataset.opens);
  if (dialog && !dialog.open) {
    dialog.querySelector("[role=alert]").hidden = true;
    dialog.showModal();
  }
});

document.addEventListener("click", async ({ target, detail }) => {
  const button = target.closest("[data-posts]");
  // The second of a double click could meet the opposite button.
  if (!button || detail > 1) return;
  const [{ why }, alert] = [await call(button.dataset.posts), document.getElementById("refusal")];
  [alert.hidden, alert.textContent] = [!why, why ?? ""];
  refresh();
});

for (const dialog of document.querySelectorAll("dialog")) {
  const [form, alert] = [dialog.querySelector("form"), dialog.querySelector("[role=alert]")];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    const { result, why } = await call(dialog.dataset.url, new FormData(form));
    form.ariaBusy = "false";
    alert.hidden = Boolean(result);
    if (result) afterwards[dialog.id](dialog, result);
    else alert.textContent = why;
  });
}
