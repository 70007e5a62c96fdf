#!/usr/bin/env bash
# TAP for test scripts. Each case is a function that runs with `set -e`, and whose trace and output
# are shown only if it fails. Sourcing this makes the scratch folder $work.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tap_names=()
tap_jobs=()
tap_count=0

# start NAME COMMAND...: runs a case beside others, as many as there are cores. `collect` reports.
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

# check NAME COMMAND...: runs one case to its end.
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

# says TEXT COMMAND...: the command succeeds, and prints the text.
says() { exits 0 "$@"; }

# exits STATUS TEXT COMMAND...
exits() {
  local status=0 said
  said=$(timeout 120 "${@:3}" 2>&1) || status=$?
  [[ $status == "$1" && $said == *"$2"* ]]
}

# lacks GREP_ARGUMENTS...: `set -e` ignores a command behind `!`, so this stands for `! grep`.
lacks() {
  local status=0
  grep "$@" || status=$?
  ((status == 1))
}
