// The form for web teams: follows the chosen site, corrects its address, and copies it.

const snippet = document.getElementById("snippet");
const picker = document.getElementById("site");
const preview = document.querySelector(".preview");
const outcome = document.getElementById("copied");
const button = document.getElementById("copy");

// The browser knows the public address even where a proxy has not told the server.
const address = new URL("./", location.href).href;

function show(html) {
  snippet.textContent = html.replace(snippet.dataset.address, () => address);
}

function follow() {
  const name = picker.value.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
  show(name ? snippet.dataset.one.replaceAll("{site}", () => name) : snippet.dataset.all);
  preview.innerHTML = snippet.textContent;
  outcome.textContent = "";
}

show(snippet.textContent);
picker.addEventListener("change", follow);
// Going back or reloading may restore another choice than the page was made for.
addEventListener("pageshow", () => {
  const served = picker.querySelector("[selected]") ?? picker.options[0];
  if (!served.selected) follow();
});

button.hidden = false;
button.addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(snippet.textContent);
    outcome.textContent = "Copied.";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    getSelection().selectAllChildren(snippet);
    outcome.textContent = "Selected: now copy it with the keyboard.";
  }
});
