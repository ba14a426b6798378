// Cancel and Rerun. Each is safe to repeat: Cancel names its run, and every Rerun from one page has the same key.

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

async function call(dialog, form) {
  const url = new URL(dialog.dataset.url, location.href);
  for (const [name, value] of new FormData(form)) url.searchParams.set(name, value);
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

for (const dialog of document.querySelectorAll("dialog")) {
  const [form, alert] = [dialog.querySelector("form"), dialog.querySelector("[role=alert]")];
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    const { result, why } = await call(dialog, form);
    form.ariaBusy = "false";
    alert.hidden = Boolean(result);
    if (result) afterwards[dialog.id](dialog, result);
    else alert.textContent = why;
  });
}
