#!/usr/bin/env bash
# multicast INTERFACE: the interface is in the all-hosts group of each IP version that it has.

interface=$1
groups=$(ip maddress show dev "$interface")
echo "$groups"
[[ $(ip link show dev "$interface") == *MULTICAST* ]] || fail "multicast is off on $interface"

# joined FAMILY GROUP ETHERNET_ADDRESS IPOIB_SIGNATURE
joined() {
  [[ $(ip -family "$1" address show dev "$interface") ]] || return 0
  grep -qE "$1 +$2( |$)" <<<"$groups" || fail "$interface is not in the group $2"
  grep -qE "link +($3|00:ff:ff:ff:ff:1.:$4:.*:00:00:00:01)( |$)" <<<"$groups" ||
    fail "$interface has no link-layer address for the group $2"
  checked=yes
}

joined inet 224.0.0.1 01:00:5e:00:00:01 40:1b
joined inet6 ff02::1 33:33:00:00:00:01 60:1b
[[ -v checked ]] || skip "$interface has no IP address"
