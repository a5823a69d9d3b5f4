// Tells the query log which result was opened. The link itself leads straight to the page.

const answer = document.getElementById("content");

function report(event) {
  const link = event.target.closest("h2 a");
  if (!link || event.button > 1) return;
  const pair = new URLSearchParams({ q: answer.dataset.query, url: link.getAttribute("href") });
  navigator.sendBeacon(`click?${pair}`);
}

answer.addEventListener("click", report);
answer.addEventListener("auxclick", report);
