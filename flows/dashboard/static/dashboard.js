// Every page works without this. It keeps an open page from going stale unseen, and smooths two things.

const REFRESH_MS = 60_000;

// Today is left open for days, so it fetches itself again, and says so when it cannot.
async function refresh() {
  const main = document.querySelector("main");
  const url = new URL(location.pathname + location.search, location.origin);
  // What a form did is said once.
  url.searchParams.delete("done");
  try {
    const reply = await fetch(url, { signal: AbortSignal.timeout(REFRESH_MS / 2) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    replaceKeepingPlace(main, page.querySelector("main"));
    document.title = page.title;
  } catch {
    main.classList.add("lost");
    document.querySelector("#lost")?.removeAttribute("hidden");
    document.title = "No contact · Cyclane";
  }
}

// What was unfolded stays so, and the keyboard stays where it was.
function replaceKeepingPlace(main, fresh) {
  const stops = (root) => [...root.querySelectorAll("a, button, summary, [tabindex]")];
  const focused = stops(main).indexOf(document.activeElement);
  for (const unfolded of main.querySelectorAll("details[open][id]")) {
    fresh.querySelector(`#${unfolded.id}`)?.setAttribute("open", "");
  }
  main.replaceChildren(...fresh.childNodes);
  main.classList.remove("lost");
  stops(main)[focused]?.focus({ preventScroll: true });
}

function fitFrame(frame) {
  const content = frame.contentDocument?.documentElement;
  if (content) frame.style.height = `${Math.ceil(content.getBoundingClientRect().height) + 2}px`;
}

if (document.querySelector("main[data-refreshes]")) {
  setInterval(refresh, REFRESH_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}

for (const event of ["load", "resize"]) {
  addEventListener(event, () => document.querySelectorAll("iframe").forEach(fitFrame));
}

// A form that takes seconds says so.
addEventListener("submit", ({ target }) => target.querySelector(".busy")?.removeAttribute("hidden"));
