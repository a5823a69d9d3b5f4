// <quadrank-search>: a search box with suggestions, filters and results, inside another site's page.
// A shadow root keeps that page's styles out, while its fonts and colours are inherited.

(() => {
  if (customElements.get("quadrank-search")) return;

  const SERVER = new URL("./", document.currentScript.src);
  const PER_PAGE = 10;
  const MAX_OFFSET = 10000;
  const PAUSE_MS = 80;
  const TYPES = { html: "Web page", pdf: "PDF", word: "Word", slides: "Slides", sheet: "Spreadsheet", text: "Text" };
  const FILTERS = ["domain", "type", "year"];

  const STYLE = new CSSStyleSheet();
  STYLE.replaceSync(`
    :host { display: block; --line: color-mix(in srgb, currentColor 45%, transparent); overflow-wrap: anywhere; }
    * { box-sizing: border-box; }
    [hidden] { display: none !important; }
    h3, p, ul, ol { margin: 0; padding: 0; list-style: none; }
    a, .link { color: var(--quadrank-link, var(--link)); }
    input, select, button { min-width: 0; padding: .5em .75em; border: 1px solid var(--line); border-radius: .3em; background: none; color: inherit; font: inherit; }
    option { background: Canvas; color: CanvasText; }
    button { cursor: pointer; white-space: nowrap; }
    .link { padding: 0; border: 0; text-decoration: underline; white-space: normal; }
    form { position: relative; display: flex; gap: .5em; }
    input { flex: 1; width: 0; }
    form button { flex: none; }
    [role=listbox] { position: absolute; inset: 100% 0 auto; z-index: 10; margin-top: .25em; border: 1px solid var(--line); border-radius: .3em; background: Canvas; color: CanvasText; }
    [role=option] { padding: .4em .75em; cursor: pointer; }
    [role=option]:hover, [aria-selected=true] { background: Highlight; color: HighlightText; }
    .filters, nav { display: flex; flex-wrap: wrap; align-items: center; gap: .5em; font-size: .85em; }
    select { max-width: 100%; }
    [role=status]:not(:empty), .filters:not(:empty) { margin-top: .75em; }
    [role=status] { font-size: .9em; outline: 0; }
    ol li, nav:not(:empty) { margin-top: 1.25em; }
    h3 { font-size: 1.1em; line-height: 1.3; }
    mark { background: none; color: inherit; font-weight: 700; }
    small { display: block; overflow: hidden; font-size: .8em; opacity: .8; text-overflow: ellipsis; white-space: nowrap; }
    .pinned { padding: .6em .9em; border: 1px solid var(--line); border-radius: .3em; }
  `);

  // Strings among the children become text, never markup.
  function make(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else element.setAttribute(name, value);
    }
    element.append(...children.flat().filter(Boolean));
    return element;
  }

  // The spans count code points.
  function marked(text, spans = []) {
    const points = [...text];
    const pieces = [];
    let done = 0;
    for (const [start, end] of spans) {
      pieces.push(points.slice(done, start).join(""), make("mark", {}, points.slice(start, end).join("")));
      done = end;
    }
    return [...pieces, points.slice(done).join("")];
  }

  function address(route, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value || value === false);
    return new URL(`${route}?${new URLSearchParams(given)}`, SERVER);
  }

  async function ask(route, parameters, signal) {
    const response = await fetch(address(route, parameters), { signal, credentials: "omit" });
    const body = await response.json();
    if (!response.ok) throw Object.assign(new Error(body.detail), { isExplained: true });
    return body;
  }

  const bare = (url) => url.replace(/^https?:\/\/(www\.)?/i, "");

  // The crawled site that this page belongs to: the one whose folder is the longest match.
  async function ownDomain() {
    const { domains } = await ask("stats", {}).catch(() => ({ domains: [] }));
    const folder = (domain) => bare(domain.root).replace(/[^/]*(\?.*)?$/, "");
    const own = domains.filter((domain) => bare(location.href).startsWith(folder(domain)));
    return own.sort((a, b) => folder(b).length - folder(a).length)[0]?.name;
  }

  class QuadrankSearch extends HTMLElement {
    #state = {}; // q, page, correct and the filters, as in the page's address
    #input;
    #options = make("ul", { id: "options", role: "listbox", "aria-label": "Suggestions", hidden: "" });
    #status = make("p", { role: "status", tabindex: "-1" });
    #filters = make("div", { class: "filters", part: "filters" });
    #results = make("ol", { part: "results" });
    #pager = make("nav", { "aria-label": "Pages of results" });
    #typed = "";
    #active = -1;
    #timer;
    #suggesting;
    #searching;
    #preferred;
    #isNew = performance.getEntriesByType("navigation")[0]?.type === "navigate"; // and so to be logged
    #restore = () => this.#readAddress();

    connectedCallback() {
      if (!this.shadowRoot) this.#build();
      addEventListener("popstate", this.#restore);
      this.#readAddress();
    }

    disconnectedCallback() {
      removeEventListener("popstate", this.#restore);
    }

    #build() {
      const sample = this.appendChild(make("a", { href: "#" }));
      this.style.setProperty("--link", getComputedStyle(sample).color || "LinkText");
      sample.remove();
      const label = this.getAttribute("label") ?? "Search";
      this.#input = make("input", {
        type: "search", role: "combobox", part: "input", placeholder: label, "aria-label": label, dir: "auto",
        autocomplete: "off", autocapitalize: "none", "aria-autocomplete": "list", "aria-controls": "options",
        "aria-expanded": "false",
        oninput: () => this.#pause(), onkeydown: (event) => this.#key(event), onblur: () => this.#offer([]),
      });
      const submit = (event) => {
        event.preventDefault();
        this.#submit(this.#input.value);
      };
      const form = make("form", { role: "search", onsubmit: submit },
        this.#input, make("button", { part: "button" }, "Search"), this.#options);
      const root = this.attachShadow({ mode: "open" });
      root.adoptedStyleSheets = [STYLE];
      root.append(form, this.#status, this.#filters, this.#results, this.#pager);
    }

    // The query is `q` in the page's address, and the rest `q-page` and so on.
    #parameter(key) {
      const name = this.getAttribute("param") ?? "q";
      return key === "q" ? name : `${name}-${key}`;
    }

    #readAddress() {
      const given = new URLSearchParams(location.search);
      const keys = ["q", "page", "verbatim", ...FILTERS];
      const state = Object.fromEntries(keys.map((key) => [key, given.get(this.#parameter(key)) ?? ""]));
      if (JSON.stringify(state) === JSON.stringify(this.#state)) return;
      this.#state = state;
      this.#input.value = state.q;
      this.#search();
    }

    #go(changes) {
      const url = new URL(location.href);
      for (const [key, value] of Object.entries({ page: "", ...changes })) {
        if (value) url.searchParams.set(this.#parameter(key), value);
        else url.searchParams.delete(this.#parameter(key));
      }
      if (url.href === location.href) return this.#search();
      history.pushState(history.state, "", url);
      this.#readAddress();
    }

    #submit(query) {
      this.#offer([]);
      this.#isNew = true;
      this.#go({ q: query.trim(), verbatim: "", type: "", year: "" });
    }

    async #search() {
      this.#searching?.abort();
      const { signal } = (this.#searching = new AbortController());
      const { q, page, verbatim, domain, type, year } = this.#state;
      const log = this.#isNew ? "" : false;
      this.#isNew = false;
      if (!q) return this.#fill([], [], [], []);
      const only = this.getAttribute("only");
      this.#preferred ??= this.getAttribute("prefer") ?? (only ? "" : ownDomain());
      const parameters = {
        q, type, log, domain: only || domain, prefer: await this.#preferred, order: "relevance", limit: PER_PAGE,
        offset: (Math.max(Number(page), 1) - 1) * PER_PAGE, correct: verbatim ? false : "",
        after: year && `${year}-01-01`, before: year && `${year}-12-31`,
      };
      try {
        this.#show(await ask("search", parameters, signal));
      } catch (error) {
        if (signal.aborted) return;
        const link = make("a", { href: address("./", { q, domain: only }) }, "Try the search page");
        const cause = error.isExplained ? `The search failed: ${error.message}. ` : "The search cannot be reached. ";
        this.#fill([cause, link], [], [], []);
      }
    }

    #fill(status, filters, results, pager) {
      const focused = this.shadowRoot.activeElement;
      this.#status.replaceChildren(...status.filter(Boolean));
      this.#filters.replaceChildren(...filters.filter(Boolean));
      this.#results.replaceChildren(...results);
      this.#pager.replaceChildren(...pager.filter(Boolean));
      if (focused && !focused.isConnected) {
        (this.#filters.querySelector(`[name="${focused.name}"]`) ?? this.#status).focus();
      }
    }

    #show(answer) {
      const { total, offset, facets } = answer;
      const button = (text, changes, kind = "") =>
        make("button", { class: kind, type: "button", onclick: () => this.#go(changes) }, text);
      const none = answer.pinned.length ? "Recommended" : "No results";
      const status = [
        total ? `${total.toLocaleString()} result${total === 1 ? "" : "s"}` : none,
        " for ", make("bdi", {}, make("b", {}, answer.corrected ?? answer.query)), ". ",
        answer.corrected && button(`Search instead for ${answer.query}`, { verbatim: "1" }, "link"),
        answer.did_you_mean && button(`Did you mean ${answer.did_you_mean}?`, { q: answer.did_you_mean }, "link"),
        answer.notice,
        (answer.partial || answer.provisional) && " Some results may be missing.",
      ];
      const filters = [
        !this.hasAttribute("only") && this.#filter("domain", "Site", "All sites", answer.counts),
        this.#filter("type", "Type", "All types", facets.type, TYPES),
        this.#filter("year", "Year", "Any year", facets.year),
      ];
      const results = [
        ...answer.pinned.map((pin) => this.#entry(answer, { ...pin, link: pin.url, snippet: pin.description }, true)),
        ...answer.results.map((result) => this.#entry(answer, result, false)),
      ];
      const page = offset / PER_PAGE + 1;
      const last = Math.ceil(Math.min(total, MAX_OFFSET + 1) / PER_PAGE);
      const pager = [
        page > 1 && button("Previous", { page: Math.min(page - 1, last) }),
        last > 1 && `Page ${page} of ${last.toLocaleString()}`,
        page < last && button("Next", { page: page + 1 }),
      ];
      this.#fill(status, filters, results, pager);
    }

    #filter(name, label, all, counts, names = {}) {
      const chosen = this.#state[name];
      const entries = Object.entries(chosen ? { [chosen]: 0, ...counts } : counts);
      if (entries.length < 2 && !chosen) return null;
      if (name === "year") entries.sort(([a], [b]) => b - a);
      const onchange = (event) => this.#go({ [name]: event.target.value });
      const select = make("select", { name, "aria-label": label, onchange }, make("option", { value: "" }, all),
        entries.map(([value, count]) => make("option", { value }, `${names[value] ?? value} (${count})`)));
      select.value = chosen;
      return select;
    }

    #entry(answer, page, isPinned) {
      const report = (event) => {
        if (event.button <= 1) navigator.sendBeacon(address("click", { q: answer.query, url: page.link }));
      };
      const title = marked(page.title || page.url, page.title_matches);
      const isWeb = /^https?:/i.test(page.link);
      const facts = [page.type !== "html" && TYPES[page.type], page.date, bare(page.url)];
      return make("li", { class: isPinned ? "pinned" : "", part: isPinned ? "pinned" : "result" },
        isPinned && make("small", {}, "Recommended"),
        make("h3", { dir: "auto" }, isWeb ? make("a", { href: page.link, onclick: report, onauxclick: report }, title) : title),
        make("small", {}, facts.filter(Boolean).join(" · ")),
        make("p", { dir: "auto" }, marked(page.snippet, page.matches)));
    }

    #pause() {
      this.#offer([]);
      this.#timer = setTimeout(() => this.#suggest(), PAUSE_MS);
    }

    async #suggest() {
      const q = (this.#typed = this.#input.value);
      if (!q.trim()) return;
      const { signal } = (this.#suggesting = new AbortController());
      const domain = this.getAttribute("only") || this.#state.domain;
      const answer = await ask("suggest", { q, domain }, signal).catch(() => null);
      if (answer && !signal.aborted) this.#offer(answer.suggestions);
    }

    #offer(suggestions) {
      clearTimeout(this.#timer);
      this.#suggesting?.abort();
      const option = (text, index) => make("li", {
        id: `option-${index}`, role: "option", dir: "auto",
        onmousedown: (event) => event.preventDefault(), // or the box would lose the focus, and close the list
        onclick: () => this.#submit(text),
      }, text);
      this.#options.replaceChildren(...suggestions.map(option));
      this.#options.hidden = !suggestions.length;
      this.#input.setAttribute("aria-expanded", String(!this.#options.hidden));
      this.#highlight(-1);
    }

    #highlight(index) {
      const chosen = this.#options.children[(this.#active = index)];
      for (const item of this.#options.children) item.setAttribute("aria-selected", String(item === chosen));
      if (chosen) this.#input.setAttribute("aria-activedescendant", chosen.id);
      else this.#input.removeAttribute("aria-activedescendant");
    }

    #key(event) {
      if (event.isComposing || this.#options.hidden) return;
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step && event.key !== "Escape") return;
      event.preventDefault();
      const places = this.#options.children.length + 1;
      if (step) this.#highlight(((this.#active + 1 + step + places) % places) - 1);
      else this.#offer([]);
      this.#input.value = this.#options.children[this.#active]?.textContent ?? this.#typed;
    }
  }

  customElements.define("quadrank-search", QuadrankSearch);
})();
