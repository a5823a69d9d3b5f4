// Shows each "Try it" answer in place. Without this script the form opens the answer itself.

async function attempt(form) {
  const filled = [...new FormData(form)].filter(([, value]) => value);
  const url = new URL(form.action);
  url.search = new URLSearchParams(filled);
  const outcome = form.querySelector("output");
  const body = form.querySelector("pre");
  try {
    const response = await fetch(url);
    const isJson = response.headers.get("content-type")?.includes("json");
    body.textContent = isJson ? JSON.stringify(await response.json(), null, 2) : await response.text();
    body.hidden = false;
    outcome.textContent = `${response.status} from ${url}`;
  } catch {
    body.hidden = true;
    outcome.textContent = `No answer from ${url}`;
  }
}

for (const form of document.querySelectorAll("form.try")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(form);
  });
}
