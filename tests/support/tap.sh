#!/usr/bin/env bash
# Helpers for test scripts that print TAP. Each test case is a command that runs with `set -ex`. Its
# output is shown only if it fails. Sourcing this file creates the scratch directory $work.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tap_names=()
tap_jobs=()
tap_count=0

# start NAME COMMAND...: runs a test case in the background, with at most one case per core at a
# time. `collect` waits for the started cases and prints their results.
start() {
  local log=$work/case-${#tap_names[@]}
  while (($(jobs -rp | wc -l) >= $(nproc))); do sleep 0.1; done
  (
    set -ex
    "${@:2}"
  ) >"$log" 2>&1 </dev/null &
  tap_jobs+=($!)
  tap_names+=("$1")
}

collect() {
  local i
  for i in "${!tap_names[@]}"; do
    tap_count=$((tap_count + 1))
    if wait "${tap_jobs[i]}"; then
      echo "ok $tap_count ${tap_names[i]}"
    else
      echo "not ok $tap_count ${tap_names[i]}"
      tail -n 60 "$work/case-$i" >&2
      tap_failed=true
    fi
  done
  tap_names=()
  tap_jobs=()
}

# check NAME COMMAND...: runs a test case, waits for it and prints its result.
check() {
  start "$@"
  collect
}

# skip NAME REASON
skip() {
  collect
  tap_count=$((tap_count + 1))
  echo "ok $tap_count $1 # SKIP $2"
}

finish() {
  collect
  echo "1..$tap_count"
  [[ -z ${tap_failed:-} ]]
}

# says TEXT COMMAND...: succeeds if COMMAND exits 0 and its output contains TEXT.
says() { exits 0 "$@"; }

# exits STATUS TEXT COMMAND...: succeeds if COMMAND exits with STATUS and its output contains TEXT.
exits() {
  local status=0 said
  said=$(timeout 120 "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $said == *"$2"* ]]
}

# lacks GREP_ARGUMENTS...: succeeds if grep finds no match. Use it instead of `! grep`, whose failure
# `set -e` ignores.
lacks() {
  local status=0
  grep "$@" || status=$?
  ((status == 1))
}
