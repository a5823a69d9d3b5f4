// Follows a run on the overview, and keeps a form from being sent twice. All works without it.

const POLL_MS = 1000;
const progress = document.getElementById("progress");

async function follow() {
  try {
    const response = await fetch("progress");
    if (response.status === 204 || response.redirected) return location.reload();
    if (response.ok) progress.innerHTML = await response.text();
  } catch {
    progress.textContent = "The console does not answer. Trying again…";
  }
  setTimeout(follow, POLL_MS);
}

if (progress) setTimeout(follow, POLL_MS);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) event.preventDefault();
  else if ((event.submitter?.formMethod || form.method) === "post") form.ariaBusy = "true";
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = null;
});
