#!/usr/bin/env bash
# vlan create INTERFACE ID DEVICE NETWORK | delete

name=verbench-vlan
loaded=$(own_path modules) # The modules that the VLAN made the kernel load, last first.

has_gid() { grep -qsx "$name" /sys/class/infiniband/"$1"/ports/*/gid_attrs/ndevs/*; }

# Unloading 8021q would delete every VLAN in every network namespace.
host_has_vlans() {
  { cat /proc/[0-9]*/net/vlan/config || true; ip -all netns exec cat /proc/net/vlan/config; } 2>/dev/null | grep -q '|.*|'
}

remove() {
  local module
  [[ ! -e /sys/class/net/$name ]] || ip link delete "$name"
  if [[ -s $loaded ]] && ! host_has_vlans; then
    # rmmod refuses a module that something else has come to use.
    while read -r module; do rmmod "$module" 2>/dev/null || true; done <"$loaded"
  fi
  rm -f "$loaded"
}

create() {
  local interface=$1 id=$2 device=$3 network=$4 module refusal
  remove
  for module in $(modprobe --show-depends 8021q | sed -nE 's|^insmod .*/([^/]+)\.ko.*|\1|p' | tac); do
    [[ -d /sys/module/$module ]] || echo "$module"
  done >"$loaded"

  if ! refusal=$(ip link add link "$interface" name "$name" type vlan id "$id" 2>&1); then
    [[ $refusal != *exists* ]] || skip "$interface already has VLAN $id; choose another with --set vlan=ID"
    fail "cannot create VLAN $id on $interface: $refusal"
  fi
  # With IPv6 off and only IPv4's dummy address (RFC 7600), the VLAN adds no route to other hosts.
  [[ ! -d /proc/sys/net/ipv6 ]] || echo 1 >"/proc/sys/net/ipv6/conf/$name/disable_ipv6"
  ip address add 192.0.0.8/32 dev "$name"
  ip link set "$name" up
  ip -details link show "$name"
  within 10 grep -qx 1 "/sys/class/net/$name/carrier" || fail "VLAN $id on $interface has no carrier"
  [[ $network != RoCE ]] || within 10 has_gid "$device" || fail "$device made no GID for VLAN $id"
}

delete() {
  if [[ ! -e /sys/class/net/$name ]]; then
    remove
    skip "the suite created no VLAN"
  fi
  remove
}

need_root
"$@"
