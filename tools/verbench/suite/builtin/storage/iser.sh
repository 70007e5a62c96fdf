#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

initiator() { echo "${iscsi_target%:*}:$1"; }

# make_target ADDRESS PORT CLIENT_ADDRESS FOLDER LARGE
make_target() {
  local iscsi=$configfs/target/iscsi portal tpg taken
  check_port "$2"
  portal=$(bracketed "$1"):$2
  tpg=$iscsi/$iscsi_target/tpgt_1
  begin server
  mount_configfs
  load_modules target_core_file iscsi_target_mod ib_isert
  # LIO would share the portal between the two targets.
  taken=("$iscsi"/*/tpgt_*/np/*:"$2")
  ((${#taken[@]} == 0)) || fail "another iSCSI target of $HOSTNAME has port $2. Use --set iser_port="
  make_backing_file "$4" "$5"

  [[ -d $iscsi ]] || make_dirs "$iscsi"
  make_dirs "${tpg%/*}" "$tpg"
  make_lun "$tpg" "$(initiator "$3")" verbench-iser
  put 0 "$tpg/attrib/authentication"
  # Each portal also listens on TCP. In an empty network namespace nobody can reach that socket,
  # and it leaves the port free for iWARP.
  on_undo remove "$tpg/np/$portal"
  try "make the portal $portal" unshare --net mkdir "$tpg/np/$portal"
  put 1 "$tpg/np/$portal/iser"
  change 1 "$tpg/enable"
}

# open_session PORTAL INITIATOR
open_session() {
  local node=(iscsiadm --mode node --targetname "$iscsi_target" --portal "$1,1" --interface iser)
  hide_iscsi_files
  "${node[@]}" --op new >/dev/null
  # iscsiadm would set the name only in a new iface, and then fail to list sessions wherever it cannot see that.
  find /etc/iscsi /var/lib/iscsi -xdev -type f -path "*/$iscsi_target/*" -exec sed -i "2i iface.initiatorname = $2" {} + 2>/dev/null || true
  "${node[@]}" --login >/dev/null
}

# log_in SERVER_ADDRESS PORT ADDRESS
log_in() {
  begin client
  need_programs iscsiadm iscsid
  load_modules sd_mod ib_iser
  expect_modules sg
  start_iscsid
  on_undo log_out_iser
  attach iser try "log in" privately open_session "$(bracketed "$1"):$2" "$(initiator "$3")"
}

"$@"
