// The form for web teams: corrects its address, and copies it.

const snippet = document.getElementById("snippet");
const button = document.getElementById("copy");

// The browser knows the public address even where a proxy has not told the server.
const address = new URL("./", location.href).href;
snippet.textContent = snippet.textContent.replace(snippet.dataset.address, () => address);

button.hidden = false;
button.addEventListener("click", async () => {
  const outcome = document.getElementById("copied");
  try {
    await navigator.clipboard.writeText(snippet.textContent);
    outcome.textContent = "Copied.";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on loopback.
    getSelection().selectAllChildren(snippet);
    outcome.textContent = "Selected: now copy it with the keyboard.";
  }
});
