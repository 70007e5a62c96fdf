#!/usr/bin/env bash
# own-opensm start DEVICE PORT | stop: runs opensm on a subnet that has no subnet manager.

folder=$(own_path opensm)

# The process id may have gone to another program, so the command line must name our log too.
has_ended() { [[ ! -s $folder/pid ]] || ! grep -qszxF "$folder/log" "/proc/$(<"$folder/pid")/cmdline"; }
signal() { has_ended || kill -s "$1" "$(<"$folder/pid")" || true; }
is_up() { grep -qs 'SUBNET UP' "$folder/log"; }
is_up_or_has_ended() { is_up || has_ended; }

remove() {
  signal TERM
  within 20 has_ended || signal KILL
  within 5 has_ended || fail "opensm does not end"
  rm -rf "$folder"
}

# sminfo finds only the master that has configured this port. A subnet manager in any other state
# shows as IsSM on its own port, and directed routes reach that port without LIDs.
skip_unless_unmanaged() {
  local ours=(-C "$1" -P "$2") own_lid routes route port info sm_lid
  if info=$(sminfo "${ours[@]}" 2>/dev/null); then skip "a subnet manager is running: ${info#sminfo: }"; fi

  local unsure="cannot tell whether a subnet manager is running"
  if ! ibnetdiscover "${ours[@]}" --show >nodes 2>errors || [[ -s errors ]]; then
    skip "$unsure: $(tail -n 1 errors)"
  fi
  routes=$(sed -nE 's/^DR path .*; ([0-9,]+) -> .* portnum ([0-9]+) .*/\1 \2/p' nodes)
  [[ $routes == *,* ]] || skip "$unsure: ibnetdiscover found no other node"

  own_lid=$(ibstat_field "$1" "$2" 'Base lid')
  # Our own LID means an earlier run of this suite, unless the host's opensm has this port in its cache.
  if grep -qsi "^$(ibstat_field "$1" "$2" 'Port GUID') " /var/cache/opensm/guid2lid; then own_lid=0; fi
  while read -r route port; do
    info=$(smpquery "${ours[@]}" -D portinfo "$route" "$port") || skip "$unsure: no answer at directed route $route"
    if grep -qw IsSM <<<"$info"; then skip "a subnet manager is running at directed route $route"; fi
    # That subnet manager may be restarting, and ours would replace its partitions and routes.
    sm_lid=$(sed -n 's/^SMLid:\.*//p' <<<"$info")
    [[ $sm_lid == 0 || $sm_lid == "$own_lid" ]] || elsewhere=$sm_lid
  done <<<"$routes"
  [[ ! -v elsewhere ]] || skip "a subnet manager at LID $elsewhere configured this subnet; start that one again"
}

start() {
  umad_of "$1" "$2" >/dev/null
  remove
  [[ $(ibstat_field "$1" "$2" 'Physical state') == LinkUp ]] || fail "$1 port $2 has no link"
  enter_scratch
  skip_unless_unmanaged "$1" "$2"

  mkdir -m 700 "$folder"
  cd "$folder" || exit
  guid=$(ibstat_field "$1" "$2" 'Port GUID')
  (
    echo "$BASHPID" >pid
    export OSM_CACHE_DIR=$folder OSM_TMP_DIR=$folder
    # -d2 flushes the log after each line.
    exec setsid opensm --guid "$guid" --config /dev/null --priority 0 --log_file "$folder/log" -d2
  ) >output 2>&1 &
  within 10 test -e log || true
  within 60 is_up_or_has_ended || true
  cat output log || true
  is_up || fail "opensm did not bring the subnet up: $(cat output log | tail -n 1)"
}

stop() {
  [[ -d $folder ]] || skip "the suite started no opensm"
  if has_ended; then
    remove
    fail "opensm had already ended"
  fi
  remove
}

"$@"
