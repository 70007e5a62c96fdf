#!/usr/bin/env bash
# partition create INTERFACE PKEY | delete: an IPoIB child interface.

name=verbench-pkey

# children_with PARENT PKEY: sysfs has no `pkey` or `parent` for a child that was made through netlink.
children_with() {
  ip -details -oneline link show type ipoib | awk -v parent="$1:" -v pkey="${2#0x}" '
    split($2, names, "@") == 2 && names[2] == parent && $0 ~ "pkey +(0x)?" pkey " " { print names[1] }'
}

create() {
  local parent=$1 pkey taken link
  [[ $2 =~ ^0x[0-9a-fA-F]{1,4}$ ]] || fail "'$2' is not a P_Key such as 0x8001"
  # IPoIB always sets the bit for full membership.
  printf -v pkey 0x%04x $(($2 | 0x8000))
  [[ ! -e /sys/class/net/$name ]] || ip link delete "$name"
  link=$(ip -brief link show "$parent") link=${link%% *}
  parent=${link#*@}

  taken=$(children_with "$parent" "$pkey")
  [[ -z $taken ]] || skip "$taken already has P_Key $pkey; choose another with --set pkey=KEY"
  ip link add link "$parent" name "$name" type ipoib pkey "$pkey"
  ip -details link show "$name"
  [[ $(children_with "$parent" "$pkey") == "$name" ]] || fail "$name does not have P_Key $pkey"
}

delete() {
  [[ -e /sys/class/net/$name ]] || skip "the suite created no partition"
  ip link delete "$name"
}

need_root
"$@"
