#!/usr/bin/env bash
# A quote for six desks, with stock in KQML and pricing in A2A. Then pricing is killed, and the same
# question says what is missing: examples/a2a/quote.sh [PRICING_PORT]
# It needs `kqml`, and a `python` that has the packages that pricing.py names.
set -euo pipefail
cd "$(dirname "$0")"
port=${1:-9999}
scratch=$(mktemp -d)
trap 'kill $(jobs -p | sort -rn) 2>/dev/null; rm -r "$scratch"' EXIT

# Starts a program, and waits until it has said these words.
start() {
    local words=$1 said=$scratch/$1 deadline=$((SECONDS + 60))
    shift
    "$@" >"$said" 2>&1 &
    until grep -qs "$words" "$said"; do
        if ! kill -0 $! 2>/dev/null || ((SECONDS >= deadline)); then
            echo "$* did not start" | cat - "$said" >&2
            exit 1
        fi
        sleep 0.1
    done
}

start running python pricing.py "$port"
pricing=$!
start listening kqml serve --listen 127.0.0.1:0 --a2a "pricing=http://127.0.0.1:$port"
KQML_CONNECT=$(awk '{print $NF; exit}' "$scratch/listening")
export KQML_CONNECT
start answering kqml agent stock --facts stock.facts

question='(ask-all :sender sales :reply-with quote :content (desks 6 ?what))'
kqml ask "$question"
echo "; and without pricing:"
kill "$pricing"
wait "$pricing" || true
kqml ask "$question" || true
