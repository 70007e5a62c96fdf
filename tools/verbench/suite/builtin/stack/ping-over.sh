#!/usr/bin/env bash
# ping-over INTERFACE ADDRESS [full]: three replies within 10 s. `full` fills the MTU, unfragmented.

interface=$1 address=$2 size=56
if [[ $address == *:* ]]; then family=-6 headers=48; else family=-4 headers=28; fi
if [[ ${3-} == full ]]; then
  mtu=$(<"/sys/class/net/$interface/mtu")
  size=$(((mtu < 65535 ? mtu : 65535) - headers))
fi

ping "$family" -n -c 3 -i 0.2 -w 10 -M 'do' -s "$size" -I "$interface" "$address" ||
  fail "$address does not answer packets of $((size + headers)) bytes on $interface"
