#!/usr/bin/env bash
# A start script in the TRIPS style. It needs `kqml` and a JDK, and leaves facilitator.log in the
# working folder: examples/trips/start.sh [PORT]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
port=${1:-6200}

mkdir -p classes
javac -d classes "$here/Greeter.java"

kqml trips -port "$port" -title Greetings -geometry 260x600-0+0 -display none <<END
(register :name init)
(request :receiver facilitator
         :content (start-module :name speller :exec "$here/speller.sh"))
(request :receiver facilitator
         :content (start-module :name greeter :class Greeter :urlclasspath ("classes")
                                :argv (-connect 127.0.0.1:$port)))
END
