#!/usr/bin/env bash
# partition create INTERFACE PKEY | delete: an IPoIB child interface.

name=verbench-pkey

create() {
  local parent=$1 pkey child
  [[ $2 =~ ^0x[0-9a-fA-F]{1,4}$ ]] || fail "'$2' is not a P_Key such as 0x8001"
  # IPoIB always sets the bit for full membership.
  printf -v pkey 0x%04x $(($2 | 0x8000))
  [[ ! -e /sys/class/net/$name ]] || ip link delete "$name"
  [[ ! -e /sys/class/net/$parent/parent ]] || parent=$(<"/sys/class/net/$parent/parent")

  for child in /sys/class/net/*; do
    if grep -qsxF "$parent" "$child/parent" && grep -qsx "$pkey" "$child/pkey"; then
      skip "${child##*/} already has P_Key $pkey; choose another with --set pkey=KEY"
    fi
  done
  ip link add link "$parent" name "$name" type ipoib pkey "$pkey"
  ip -details link show "$name"
  grep -qx "$pkey" "/sys/class/net/$name/pkey" || fail "$name does not have P_Key $pkey"
}

delete() {
  [[ -e /sys/class/net/$name ]] || skip "the suite created no partition"
  ip link delete "$name"
}

need_root
"$@"
