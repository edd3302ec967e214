#!/usr/bin/env bash
# Three printer shops, each a process of its own, and one question to them all: examples/shops.sh
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --bin kqml --example shop
built=${CARGO_TARGET_DIR:-target}/debug
scratch=$(mktemp -d)
trap 'kill $(jobs -p | sort -rn); rm -r "$scratch"' EXIT

# Starts a process, and waits for the line in which it says that it is ready.
start() {
    : >"$scratch/ready"
    "$@" 2>>"$scratch/ready" &
    local deadline=$((SECONDS + 60))
    until [ -s "$scratch/ready" ]; do
        ((SECONDS < deadline)) || { echo "$* did not say that it was ready" >&2 && exit 1; }
        sleep 0.05
    done
    head -n 1 "$scratch/ready" | tee "$scratch/said"
    rm "$scratch/ready"
}

start "$built/kqml" serve --listen 127.0.0.1:0
KQML_CONNECT=$(awk '{print $NF}' "$scratch/said")
export KQML_CONNECT
start "$built/kqml" agent shop-a --facts examples/shop-a.facts
start "$built/kqml" agent shop-b --facts examples/shop-b.facts
start "$built/examples/shop"

"$built/kqml" ask '(ask-all :sender Ag1 :reply-with prixJet :content (PRIX JET ?prix))' | tee "$scratch/answers"
[ "$(grep -c '^(tell .*PRIX JET [0-9]' "$scratch/answers")" = 3 ]
