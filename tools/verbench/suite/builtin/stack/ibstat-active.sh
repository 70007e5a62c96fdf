#!/usr/bin/env bash
# ibstat-active DEVICE PORT: ibstat exits 0 whatever the port's state is.

ibstat "$1" "$2"
state="$(ibstat_field "$1" "$2" State), $(ibstat_field "$1" "$2" 'Physical state')"
[[ $state == "Active, LinkUp" ]] || fail "$1 port $2 is $state"
