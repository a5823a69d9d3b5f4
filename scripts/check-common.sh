# Sourced by check-compose, check-swarm and check-kubernetes.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

name=quadrank-check-$$ # of everything that a check makes, and removes again
scratch=$(mktemp -d)
patience=${PATIENCE:-300}

step() { echo "[${SECONDS}s] $*"; }
fail() { echo "${0##*/}: FAILED: $*" >&2; exit 1; }

finish() {
  local status=$?
  set +e
  ((status == 0)) || show_state >&2
  clean_up >/dev/null 2>&1
  rm -rf "$scratch"
  ((status != 0)) || step "Passed"
  exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

# eventually WHAT COMMAND...
eventually() {
  local what=$1 give_up=$((SECONDS + patience))
  shift
  until "$@"; do
    ((SECONDS < give_up)) || fail "after $patience s, still not so: $what"
    sleep 1
  done
}

get() { curl -fsS --noproxy '*' --max-time 30 "$search$1"; }

# holds EXPRESSION: of the JSON on standard input, which it knows as `it`.
holds() { python3 -c "import json, sys; it = json.load(sys.stdin); sys.exit(not ($1))"; }

# answers PATH EXPRESSION
answers() { get "$1" 2>/dev/null | holds "$2" 2>/dev/null; }

everything='/search?q=department&limit=100'
is_whole() { answers "$everything" "it['snapshot'] == $1 and it['results'] and not it['partial']"; }
is_partial() { answers "$everything" "it['results'] and it['partial'] and it['missing']"; }
results() {
  get "$everything" | python3 -c 'import json, sys
it = json.load(sys.stdin)
print(it["total"], *("{url} {score}".format(**hit) for hit in it["results"]), sep="\n")'
}

# The report of a first run: each of the campus's domains has pages, on a worker of its own.
check_report() {
  holds "it['ranking']['converged'] and len({d['worker'] for d in it['domains'] if d['pages']}) == 8" <"$1" ||
    fail "this is not the report of eight domains on eight workers: $(<"$1")"
  python3 -c 'import json, sys
print("{pages} pages, {documents} documents, {links} links".format(**json.load(sys.stdin)))' <"$1"
}

# A check must never crawl the sites of someone who has made the config their own.
copy_sample_config() {
  python3 -c 'import sys, tomllib
config = tomllib.load(open("config/quadrank.toml", "rb"))
sys.exit(set(config) != {"domain"} or not all(
    domain["root"].startswith("http://campus.localhost:") for domain in config["domain"]))' ||
    fail "config/quadrank.toml is not the sample's; run this in a fresh clone"
  install -d -m 755 "$scratch/config"
  install -m 644 config/quadrank.toml "$scratch/config/"
}

# Signs in as `editor`, and looks for a text on a screen.
password="a test password"
console_shows() {
  curl -fsSL --noproxy '*' -b '' -d name=editor -d "password=$password" -d "next=${1#/}" \
    "http://127.0.0.1:${QUADRANK_CONSOLE_PORT:-8001}/sign-in" >"$scratch/screen" &&
    grep -q "$2" "$scratch/screen"
}
