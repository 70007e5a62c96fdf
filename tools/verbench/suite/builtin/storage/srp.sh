#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

extension=76657262656e6368 # "verbench"

# make_target GID PORT CLIENT_GID FOLDER LARGE NODE_GUIDS NETWORK ADDRESS
make_target() {
  local srpt=$configfs/target/srpt gid=${1//:/} client=${3//:/} port guid
  local target=$srpt/0x$gid listener=$srpt/discovery_auth/rdma_cm_port
  check_port "$2"
  [[ $7 != iWARP || $8 == *:* || ! -d /proc/sys/net/ipv6 ]] || skip "on iWARP ib_srpt hears only IPv6, and this port's address is $8"
  begin server
  mount_configfs
  load_modules target_core_file ib_srpt
  guid=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
  [[ ${6//:/} == *"${guid#0x}"* ]] || skip "the ib_srpt of $HOSTNAME has the GUID of a device that is gone. Reload that module"
  # All targets of an RDMA port, named by GID or by GUID, are enabled and disabled as one.
  [[ ! -d $target && ! -d $srpt/${1:20} ]] || skip "this port of $HOSTNAME has an SRP target, which removing ours would disable"
  make_backing_file "$4" "$5"

  [[ -d $srpt ]] || make_dirs "$srpt"
  [[ -f $listener ]] || skip "the ib_srpt of $HOSTNAME cannot listen through rdma_cm"
  port=$(<"$listener")
  ((port == 0 || port == $2)) || skip "the ib_srpt of $HOSTNAME listens on port $port. Use --set srp_port=$port"
  make_dirs "$target"{,/tpgt_1}
  # An initiator's name is its extension and then its port's GUID.
  make_lun "$target/tpgt_1" "0x$extension${client:16}" verbench-srp
  change "$2" "$listener"
  change 1 "$target/tpgt_1/enable"
}

# A login must name the node GUID of the first RDMA device that ib_srpt saw. The target refuses any other.
# add_target FILE SETTINGS NODE_GUIDS
add_target() {
  local guid said
  for guid in ${3//:/}; do
    on_undo log_out_srp "0x$guid" "$(having "0x$guid" /sys/class/scsi_host/*/ioc_guid | xargs)"
    said=$(printf %s "$2,id_ext=$guid,ioc_guid=$guid" 2>&1 >"$1") && return
  done
  fail "cannot log in: ${said##*: }"
}

# log_in SERVER_ADDRESS PORT ADDRESS DEVICE DEVICE_PORT SERVER_NODE_GUIDS
log_in() {
  local file=/sys/class/infiniband_srp/srp-$4-$5/add_target
  begin client
  load_modules sd_mod ib_srp
  expect_modules sg
  [[ -f $file ]] || skip "ib_srp does not support $4"
  attach srp add_target "$file" "dest=$(bracketed "$1"):$2,src=$(bracketed "$3"),initiator_ext=$extension" "$6"
}

"$@"
