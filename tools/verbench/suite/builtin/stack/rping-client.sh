#!/usr/bin/env bash
# rping-client SOURCE SERVER PORT: rping exits 0 if the server disconnects early, so count its pings.

output=$(rping -c -v -V -C 10 -S 8192 -I "$1" -a "$2" -p "$3" 2>&1) ||
  fail "rping to $2 failed: $(grep -v -m 1 '^ping data' <<<"$output")"
pings=$(grep -c '^ping data' <<<"$output") || true
((pings == 10)) || fail "only $pings of 10 pings came back from $2"
echo "10 pings of 8192 bytes came back unchanged"
