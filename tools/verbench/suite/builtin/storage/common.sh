#!/usr/bin/env bash
# Before each change, a script adds the step that undoes it to this host's journal. `undo` runs those steps.
# shellcheck disable=SC2034 # The other scripts use these variables.
set -euo pipefail
shopt -s nullglob
export LC_ALL=C
umask 022
state=/run/verbench-storage
configfs=/sys/kernel/config
iscsi_target=iqn.2001-01.invalid.verbench:target
nvme_subsystem=nqn.2001-01.invalid.verbench:target

fail() { echo "$0: ${*//$'\n'/ }" >&2 && exit 1; }
skip() { echo "$0: ${*//$'\n'/ }" >&2 && exit 77; }

# try WHAT COMMAND...: if the command fails, its output is the reason.
try() {
  local said
  said=$("${@:2}" 2>&1) || fail "cannot $1: $said"
}

# wait_for SECONDS COMMAND...
wait_for() {
  local deadline=$((SECONDS + $1))
  until "${@:2}"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.2
  done
}

need_root() { ((EUID == 0)) || skip "needs root on $HOSTNAME"; }

need_programs() {
  local program
  for program; do command -v "$program" >/dev/null || skip "$program is not installed on $HOSTNAME"; done
}

check_port() { [[ $1 =~ ^[1-9][0-9]{0,4}$ && $1 -le 65535 ]] || fail "a port is a number from 1 to 65535, not $1"; }

# having VALUE FILE...: the folders of the files that hold this value.
having() { grep -lsxF "$@" /dev/null | sed 's|/[^/]*$||' || true; }

bracketed() { if [[ $1 == *:* ]]; then echo "[$1]"; else echo "$1"; fi; }

# ---- Changes

# begin client|server: chooses the journal. With --loopback, one host has both.
begin() {
  need_root
  need_programs modprobe rmmod unshare setsid
  side=$1
  mkdir -p "$state"
}

on_undo() { echo "${*@Q}" >>"$state/$side"; }

# put VALUE FILE [WHAT]: sets an attribute of something that we made.
put() {
  local said
  said=$(printf %s "$1" 2>&1 >"$2") || fail "cannot ${3:-write $1 to $2}: ${said##*: }"
}

# change VALUE FILE: sets an attribute that must get its value back.
change() {
  on_undo restore "$(<"$2")" "$2"
  put "$1" "$2"
}

make_dirs() {
  local path
  for path; do
    [[ ! -e $path ]] || fail "$path already exists on $HOSTNAME, and this run did not make it"
    on_undo remove "$path"
    try "make $path" mkdir "$path"
  done
}

make_link() {
  on_undo remove "$2"
  try "link $2" ln -sT "$1" "$2"
}

# expect_modules MODULE...: the kernel or udev may load these by itself.
expect_modules() {
  local action file module
  while read -r action file _; do
    module=${file##*/} module=${module%%.*} module=${module//-/_}
    [[ $action != insmod || -d /sys/module/$module ]] || on_undo unload "$module"
  done < <(modprobe --quiet --all --ignore-install --show-depends "$@" | awk '!seen[$2]++')
}

load_modules() {
  local module
  for module; do
    modprobe --quiet --dry-run "$module" || skip "the kernel of $HOSTNAME has no module $module"
  done
  expect_modules "$@"
  try "load $*" modprobe --all "$@"
}

mount_configfs() {
  ! mountpoint -q $configfs || return 0
  load_modules configfs
  on_undo unmount $configfs
  # systemd may be quicker.
  mount -n -t configfs configfs $configfs || mountpoint -q $configfs
}

# make_file FOLDER BYTES: makes $file, in a new folder that only root can change.
make_file() {
  local ours=${1%/}/verbench-$side free
  [[ $1 =~ ^/[A-Za-z0-9/._-]{0,150}$ && $1 != *..* ]] || fail "folder must be a full path of letters, digits and ._-, not $1"
  [[ -d $1 ]] || fail "$HOSTNAME has no folder $1"
  file=$ours/data
  # A power loss leaves the folder, but not the journal.
  if [[ -d $ours && ! -L $ours && $(stat -c '%u %a' "$ours") == '0 711' ]]; then
    rm -f "$file"
    try "remove what an earlier run left" rmdir "$ours"
  fi
  free=$(($(stat -f -c '%a * %S' "$1") >> 20))
  ((free >= ($2 >> 20) + 64)) || fail "$1 on $HOSTNAME has $free MiB free, and needs $((($2 >> 20) + 64)). Use --set folder= or large="
  umask 066
  make_dirs "$ours"
  chmod 00711 "$ours" # Whatever a setgid bit or a default ACL of the folder has made of it.
  umask 022
  on_undo remove "$file"
  install -m 600 /dev/null "$file"
  try "allocate $file" fallocate --posix --length "$2" "$file"
}

# make_backing_file FOLDER LARGE: its first MiB stays zero, so that no random data looks like a partition table.
make_backing_file() {
  bytes=0
  [[ ! $2 =~ ^[1-9][0-9]{0,4}[MG]$ ]] || bytes=$(numfmt --from=iec "$2")
  ((bytes > 0 && bytes <= 64 << 30)) || fail "large must be a whole number with M or G, from 1M to 64G, not $2"
  bytes=$((bytes + (1 << 20)))
  make_file "$1" "$bytes"
}

# make_lun TPG INITIATOR SERIAL: offers the backing file to one initiator of a LIO target.
make_lun() {
  local disk=$configfs/target/core/fileio_18515/verbench
  expect_modules target_core_{iblock,pscsi,user}
  make_dirs "${disk%/*}" "$disk"
  put "fd_dev_name=$file,fd_dev_size=$bytes" "$disk/control"
  put 1 "$disk/enable"
  put "$3" "$disk/wwn/vpd_unit_serial"
  make_dirs "$1/lun/lun_0" "$1/acls/$2"{,/lun_0}
  make_link "$disk" "$1/lun/lun_0/verbench"
  make_link "$1/lun/lun_0" "$1/acls/$2/lun_0/verbench"
}

# ---- Daemons

runs() { grep -qsxF "$1" /proc/[0-9]*/comm; }
start_time() { cut -d ' ' -f 22 "/proc/$1/stat" 2>/dev/null; }

# privately FUNCTION ARGUMENT...: becomes that function, with mounts that no other process sees.
privately() { exec unshare --mount bash -euc "$(declare -f && declare -p iscsi_target); \"\$@\"" "$0" "$@"; }

# start_daemon NAME ARGUMENT...: runs the function run_NAME privately, and waits for NAME_is_ready.
start_daemon() {
  (
    pid=$BASHPID
    on_undo stop "$1" "$pid" "$(start_time "$pid")"
    privately "run_$1" "${@:2}"
  ) &>"$state/$1.log" 3>&- &
  wait_for 60 is_up "$1" $! || fail "$1 was not ready in 60 s"
}

is_up() {
  [[ -d /proc/$2 ]] || fail "$1 did not start: $(tail -n 1 "$state/$1.log")"
  "$1_is_ready" "$2"
}

# open-iscsi then sees none of this host's settings, secrets and records, and leaves no record.
hide_iscsi_files() {
  local path
  for path in /etc/iscsi /var/lib/iscsi /run/lock; do
    [[ ! -d $path ]] || try "hide $path" mount -n -t tmpfs verbench "$path"
  done
  echo "InitiatorName=${iscsi_target%:*}:unused" >/etc/iscsi/initiatorname.iscsi
  printf '%s\n' node.session.{'initial_login_retry_max = 1','reopen_max = 3','timeo.replacement_timeout = 15'} >/etc/iscsi/iscsid.conf
}

run_iscsid() { hide_iscsi_files && exec setsid iscsid -f; }
iscsid_is_ready() { grep -q @ISCSIADM_ABSTRACT_NAMESPACE /proc/net/unix; }

start_iscsid() {
  local sessions=(/sys/class/iscsi_session/*/targetname)
  if ! runs iscsid && grep -qvxF "$iscsi_target" "${sessions[@]}" /dev/null; then
    skip "$HOSTNAME has iSCSI sessions but no iscsid, and starting one would take them over"
  elif iscsid_is_ready; then
    # If it is systemd that listens, our first request starts the service.
    [[ ! -d /run/systemd/system ]] || runs iscsid || on_undo stop_iscsid_service
  else
    start_daemon iscsid
  fi
}

# ---- The client's disks

# disks_of PROTOCOL: the folders in /sys/block of the disks whose serial number is verbench-PROTOCOL.
disks_of() {
  local path
  while read -r path; do
    path=${path%/device/*}
    [[ ! -b /dev/${path##*/} ]] || echo "$path"
  done < <(grep -alsE "(^|[[:cntrl:]])verbench-$1 *([[:cntrl:]]|\$)" /sys/block/*/device/{vpd_pg80,serial} /dev/null)
}

has_disk() { [[ -n $(disks_of "$1") ]]; }

# attach PROTOCOL LOGIN_COMMAND...: logs in, and waits for the disk.
attach() {
  ! has_disk "$1" || fail "$HOSTNAME already has a disk with the serial number verbench-$1"
  on_undo leave_multipath "$1"
  "${@:2}"
  wait_for 30 has_disk "$1" || fail "logged in, but no disk with the serial number verbench-$1 appeared in 30 s"
}

nfs_uses_rdma() { sed -n "\| mounted on $state/mount |,/xprt:/p" /proc/self/mountstats | grep -qE 'xprt:\s+rdma'; }
