#!/usr/bin/env bash
# Runs a benchmark as a server and a client, for the scripts in this folder.

is_listening() { grep -qs "$(printf ':%04X [0:]* 0A ' "$1")" /proc/net/tcp /proc/net/tcp6; }

# run_pair PROGRAM FLAGS...: both sides run under the command in the array `device`, and the client
# also under the one in `wrapper`. The client's output goes to $work/out. Exits if either side fails.
# shellcheck disable=SC2154
run_pair() {
  local port server
  port=$((20000 + SRANDOM % 10000))
  while is_listening $port; do port=$((port + 1)); done
  "${device[@]}" timeout 300 "$@" -F -p $port >"$work/server" 2>&1 &
  server=$!
  # perftest's client does not retry.
  for _ in {1..500}; do
    is_listening $port && break
    sleep 0.01
  done
  "${device[@]}" timeout 300 "${wrapper[@]}" "$@" -F -p $port 127.0.0.1 >"$work/out" 2>"$work/err" && wait $server && return
  cat "$work"/{out,err,server} >&2
  pkill -P $server || kill $server 2>/dev/null || true
  exit 1
}
