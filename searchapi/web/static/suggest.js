// Turns the search box into an ARIA combobox. Without this script it stays a plain form.

const PAUSE_MS = 80;

const input = document.getElementById("q");
const list = document.getElementById("suggestions");
const announcement = document.getElementById("suggested");

let typed = input.value;
let active = -1; // the highlighted option; -1 is what was typed
let timer;
let request;

function show(suggestions) {
  active = -1;
  list.replaceChildren(...suggestions.map(option));
  list.hidden = !suggestions.length;
  input.setAttribute("aria-expanded", String(!list.hidden));
  input.removeAttribute("aria-activedescendant");
  const count = suggestions.length;
  announcement.textContent = count ? `${count} suggestion${count === 1 ? "" : "s"}` : "";
}

function option(text, index) {
  const item = document.createElement("li");
  const completion = document.createElement("strong");
  const shared = text.toLowerCase().startsWith(typed.toLowerCase()) ? typed.length : 0;
  completion.textContent = text.slice(shared);
  item.append(text.slice(0, shared), completion);
  item.id = `suggestion-${index}`;
  item.dir = "auto";
  item.setAttribute("role", "option");
  item.setAttribute("aria-selected", "false");
  return item;
}

function cancel() {
  clearTimeout(timer);
  request?.abort();
}

function close() {
  cancel();
  show([]);
}

async function ask() {
  typed = input.value;
  if (!typed.trim()) return close();
  cancel();
  request = new AbortController();
  const query = new URLSearchParams(new FormData(input.form));
  const address = new URL(`suggest?${query}`, input.form.action);
  try {
    const response = await fetch(address, { signal: request.signal });
    show(response.ok ? (await response.json()).suggestions : []);
  } catch (error) {
    if (error.name !== "AbortError") show([]);
  }
}

function highlight(index) {
  active = index;
  const chosen = list.children[index];
  for (const item of list.children) item.setAttribute("aria-selected", String(item === chosen));
  if (chosen) input.setAttribute("aria-activedescendant", chosen.id);
  else input.removeAttribute("aria-activedescendant");
}

function move(step) {
  cancel();
  const places = list.children.length + 1;
  highlight(((active + 1 + step + places) % places) - 1);
  input.value = list.children[active]?.textContent ?? typed;
}

input.setAttribute("role", "combobox");
input.setAttribute("aria-autocomplete", "list");
input.setAttribute("aria-controls", list.id);
input.setAttribute("aria-expanded", "false");

input.addEventListener("input", () => {
  cancel();
  typed = input.value;
  highlight(-1);
  timer = setTimeout(ask, PAUSE_MS);
});

input.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    if (list.hidden) ask();
    else move(event.key === "ArrowDown" ? 1 : -1);
  } else if (event.key === "Escape" && !list.hidden) {
    event.preventDefault(); // the browser would empty the box
    input.value = typed;
    close();
  }
});

input.addEventListener("blur", close);
input.form.addEventListener("submit", close);

// Keeps the focus in the box, whose blur would remove the option before the click lands.
list.addEventListener("mousedown", (event) => event.preventDefault());
list.addEventListener("click", (event) => {
  const item = event.target.closest("[role=option]");
  if (!item) return;
  input.value = item.textContent;
  input.form.requestSubmit();
});
