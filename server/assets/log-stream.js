// Follows a log through the API, and goes on at its cursor after a break.

const RETRY_MILLIS = 2000;
// The gateway sends a keep-alive every 15 seconds.
const SILENCE_MILLIS = 45_000;

async function* events(response, heard) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    heard();
    const blocks = (rest + read.value).split("\n\n");
    rest = blocks.pop();
    for (const lines of blocks.map((block) => block.split("\n"))) {
      const field = (name) => lines.find((line) => line.startsWith(`${name}:`))?.slice(name.length + 1).trim();
      if (field("event")) yield { name: field("event"), data: JSON.parse(field("data")) };
    }
  }
}

function untilVisible() {
  return new Promise((resolve) => {
    if (document.hidden) document.addEventListener("visibilitychange", resolve, { once: true });
    else resolve();
  });
}

/**
 * Hands each piece of text to `listener.text`, until the log ends or `signal` says to stop.
 * `listener.state` is told "open", "ended", "broken" or "refused", the last two with the reason.
 */
export async function follow(url, signal, listener) {
  while (!signal.aborted) {
    await untilVisible();
    // A browser has only six connections to a site without TLS, so a tab in the background gives up its own.
    const connection = new AbortController();
    const hangUp = () => connection.abort();
    document.addEventListener("visibilitychange", hangUp, { signal: connection.signal });
    signal.addEventListener("abort", hangUp, { signal: connection.signal });
    let silence;
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MILLIS);
    };
    let problem = { retryable: true, detail: "the connection is lost" };
    try {
      heard();
      const response = await fetch(url, { headers: { Accept: "text/event-stream" }, signal: connection.signal });
      if (response.ok) {
        listener.state("open");
        for await (const { name, data } of events(response, heard)) {
          if (signal.aborted) return;
          if (name === "end") return listener.state("ended");
          if (name === "error") problem = data;
          if (name !== "log") continue;
          url.searchParams.delete("tailLines");
          url.searchParams.set("cursor", data.cursor);
          listener.text(data.text);
        }
      } else {
        problem = await response.json();
      }
    } catch {
      // `problem` already says that the connection is lost.
    } finally {
      clearTimeout(silence);
      hangUp();
    }
    if (signal.aborted || document.hidden) continue;
    if (!problem.retryable) return listener.state("refused", problem.detail);
    listener.state("broken", problem.detail.replace("; repeat the same request", ""));
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLIS));
  }
}
