#!/usr/bin/env bash
# subnet CHECK DEVICE PORT: questions to the subnet manager and its subnet administrator (SA).

check=$1 device=$2 port=$3
umad=$(umad_of "$device" "$port")
enter_scratch

# expect TEXT COMMAND...: the command succeeds, and prints the text.
expect() {
  local status=0
  "${@:2}" >output 2>&1 || status=$?
  cat output
  ((status == 0)) && grep -qE "$1" output
}

osmtest_flow() {
  expect '^OSMTEST: TEST .* PASS' osmtest -g "$(ibstat_field "$device" "$port" 'Port GUID')" -f "$@" ||
    fail "osmtest failed: $(grep -o 'ERR .*' output | tail -n 1)"
}

# Both SRP programs print this once the SA has answered. srp_daemon can exit 0 without asking it.
srp_query='SM, performing a .* query'

case $check in
  sminfo)
    expect SMINFO_MASTER sminfo -C "$device" -P "$port" || fail "no master subnet manager answers on $device port $port"
    ;;
  inventory)
    # This flow only reads, but it asks for the path between every two ports.
    nodes=$(ibnetdiscover -C "$device" -P "$port" --list | wc -l)
    ((nodes <= 100)) || skip "the subnet has $nodes nodes, and osmtest would flood the SA above 100"
    osmtest_flow c -i inventory
    grep -q DEFINE_NODE inventory || fail "osmtest's inventory has no node"
    ;;
  multicast) osmtest_flow m -M2 ;; # -M2 allows for other users of multicast, such as IPoIB.
  ibsrpdm) expect "$srp_query" ibsrpdm -v -d "$umad" || fail "ibsrpdm could not ask the SA for SRP targets" ;;
  srp_daemon)
    # -o scans once. Without -e, srp_daemon logs in to nothing.
    expect "$srp_query" srp_daemon -o -a -c -V -i "$device" -p "$port" ||
      fail "srp_daemon could not ask the SA for SRP targets"
    ;;
  *) fail "there is no check '$check'" ;;
esac
