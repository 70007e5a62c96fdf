#!/usr/bin/env bash
# undo client|server...: runs those journals from their last step to their first. A step does nothing if its change
# was never made. The first step that fails stays in the journal with those before it, for the next run.
# shellcheck disable=SC2154,SC2317 # common.sh sets these variables, and the journal calls these functions.

none() { (($# == 0)); }
gone() { [[ ! -e $1 ]]; }

remove() { if [[ -d $1 && ! -L $1 ]]; then rmdir "$1"; else rm -f "$1"; fi; }

restore() { gone "$2" || put "$1" "$2"; }

unmount() {
  grep -q " $1 " /proc/self/mounts || return 0
  wait_for 10 umount --no-mtab --no-canonicalize --internal-only --force "$1"
}

unload() {
  ! gone "/sys/module/$1" || return 0
  # Their sessions do not count as uses.
  case $1 in
    ib_srp) wait_for 10 eval 'none /sys/class/srp_remote_ports/*' ;;
    nvme_rdma) ! grep -qsx rdma /sys/class/nvme/*/transport /dev/null ;;
  esac || fail "$1 now has other sessions"
  wait_for 30 rmmod "$1"
}

# ended PID START_TIME
ended() { [[ $(start_time "$1") != "$2" ]] || grep -qs '^State:.Z' "/proc/$1/status"; }

# stop NAME PID START_TIME
stop() {
  ! ended "$2" "$3" || return 0
  [[ $1 != iscsid ]] || none /sys/class/iscsi_session/* || fail "iscsid now has other sessions"
  kill "$2"
  wait_for 5 ended "$2" "$3" || { kill -KILL "$2" && wait_for 5 ended "$2" "$3"; }
}

stop_iscsid_service() { ! none /sys/class/iscsi_session/* || systemctl stop iscsid.service; }

stop_nfsd() {
  grep -qs . /proc/fs/nfsd/portlist || return 0
  wait_for 5 eval '! runs rpc.mountd' || fail "another rpc.mountd now uses nfsd"
  put 0 /proc/fs/nfsd/threads
}

unexport() {
  ! grep -q '/verbench-server\s' /var/lib/nfs/etab || exportfs -u "$1"
  ! grep -qs /verbench-server: /var/lib/nfs/rmtab || sed -i '\|/verbench-server:|d' /var/lib/nfs/rmtab
}

# multipathd may have put a map over our disk, and noted its WWID.
leave_multipath() {
  local disk map wwid
  for disk in $(disks_of "$1"); do
    for map in "$disk"/holders/*/dm; do
      wwid=$(<"$map/uuid")
      [[ $wwid == mpath-* ]] || fail "$(<"$map/name") is using ${disk##*/}"
      wait_for 10 multipath -f "$(<"$map/name")"
      multipath -w "${wwid#mpath-}" || true
    done
  done
}

close_session() { hide_iscsi_files && iscsiadm --mode session --sid "$1" --logout; }
closed() { gone "$1" || (privately close_session "${1##*session}"); }

log_out_iser() {
  local session
  for session in $(having "$iscsi_target" /sys/class/iscsi_session/*/targetname); do
    iscsid_is_ready || start_iscsid
    wait_for 60 closed "$session"
  done
}

# log_out_srp GUID EARLIER_SESSIONS: a session has no name. Ours is a later one with no disk but ours.
# It goes through rdma_cm, so it has no service_id, unlike those of srp_daemon.
log_out_srp() {
  local host
  for host in $(having "$1" /sys/class/scsi_host/*/ioc_guid); do
    [[ " $2 " != *" $host "* ]] || continue
    ! grep -qs . "$host/service_id" || continue
    [[ $(grep -aL verbench-srp "$host"/device/target*/*/vpd_pg80 /dev/null) == /dev/null ]] || continue
    restore 1 "/sys/class/srp_remote_ports/port-${host##*host}:1/delete"
    wait_for 60 gone "$host"
  done
}

log_out_nvme() {
  local controller
  for controller in $(having "$nvme_subsystem" /sys/class/nvme/*/subsysnqn); do
    restore 1 "$controller/delete_controller"
    wait_for 60 gone "$controller"
  done
}

# A step runs in the background, because no signal ends some waits in the kernel.
run_step() {
  local status
  exec 3< <(
    exec 3>&1 &>"$state/step.log"
    trap 'echo $? >&3' EXIT
    eval "$1"
  )
  read -r -t 150 -u 3 status || echo "it did not end in 150 s" >>"$state/step.log"
  [[ ${status:-} == 0 ]] || fail "${1//\'/} failed on $HOSTNAME: $(tail -n 1 "$state/step.log"). $state/$side lists what remains"
}

need_root
for side; do
  while [[ -s $state/$side ]]; do
    mapfile -t steps <"$state/$side"
    run_step "${steps[-1]}"
    sed -i "${#steps[@]}d" "$state/$side"
  done
done
[[ -s $state/client || -s $state/server ]] || rm -rf --one-file-system "$state"
