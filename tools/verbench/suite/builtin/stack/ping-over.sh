#!/usr/bin/env bash
# ping-over INTERFACE ADDRESS [full]: three replies within 10 s. `full` fills the MTU, unfragmented.

interface=$1 address=$2
if [[ $address == *:* ]]; then family=-6 headers=48 counter=Ip6ReasmOKs; else family=-4 headers=28 counter=IpReasmOKs; fi

ping_with() {
  local errors
  { errors=$(ping "$family" -n -c 3 -i 0.2 -w 10 -M 'do' -s $(($1 - headers)) -I "$interface" "$address" 2>&1 >&3); } 3>&1 && return
  [[ $errors != *"socket: Operation not permitted"* ]] || skip "ping needs root on this host"
  fail "$address does not answer packets of $1 bytes on $interface${errors:+ (${errors##*$'\n'})}"
}

reassembled() { nstat -asz "$counter" | awk '/Reasm/ { print $2 }'; }

sees_fragments() {
  local before
  before=$(reassembled)
  ping_with "$1"
  (($(reassembled) - before >= 3))
}

[[ ${3-} == full ]] || { ping_with 100 && exit; }

# Many NICs accept packets above their MTU, and then only the replies show it. The counter is the
# whole host's, so small packets tell whether other traffic moves it.
mtu=$(<"/sys/class/net/$interface/mtu")
if sees_fragments $((mtu < 65535 ? mtu : 65535)) && ! sees_fragments 100; then
  fail "$address answers packets of $mtu bytes in fragments, so its MTU is lower than that of $interface"
fi
