#!/usr/bin/env bash
set -eu
export LC_ALL=C

fail() { echo "$0: $*" >&2 && exit 1; }
skip() { echo "$0: $*" >&2 && exit 77; }
need_root() { ((EUID == 0)) || skip "it needs root"; }

# within SECONDS COMMAND...: repeats the command until it succeeds.
within() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

# Everything that the suite writes has such a path, so a run finds what a killed run left.
own_path() {
  if ((EUID == 0)); then echo "/run/verbench-stack-$1"; else echo "/tmp/verbench-stack-$EUID-$1"; fi
}

# Changes to an empty folder that lasts as long as this script.
enter_scratch() {
  local old
  for old in "$(own_path scratch)".*; do
    if [[ ${old##*.} == "$$" || ! -d /proc/${old##*.} ]]; then rm -rf "$old"; fi
  done
  scratch=$(own_path scratch).$$
  mkdir -m 755 "$scratch"
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
}

# umad_of DEVICE PORT: prints the file through which programs send management datagrams.
umad_of() {
  local umad
  for umad in /sys/class/infiniband_mad/umad*; do
    [[ -d $umad && $(<"$umad/ibdev") == "$1" && $(<"$umad/port") == "$2" ]] || continue
    umad=/dev/infiniband/${umad##*/}
    [[ -w $umad ]] || skip "it needs root, or write access to $umad"
    echo "$umad"
    return
  done
  skip "$1 has no umad device"
}

# ibstat_field DEVICE PORT NAME
ibstat_field() { ibstat "$1" "$2" | sed -n "s/^\s*$3: //p"; }
