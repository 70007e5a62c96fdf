#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

extension=76657262656e6368 # "verbench"

# A login must name the target's GUID, which ib_srpt takes from the first RDMA device of its host.
# guid_to_use GID SRP_GUID
guid_to_use() {
  local gid=${1//:/}
  [[ $2 =~ ^(port|0x[0-9a-f]{16})$ ]] || fail "srp_guid must be \"port\", or 0x and 16 lower-case hex digits, not $2"
  echo "${2/port/0x${gid:16}}"
}

# make_target GID PORT CLIENT_GID FOLDER LARGE SRP_GUID NETWORK ADDRESS
make_target() {
  local srpt=$configfs/target/srpt gid=${1//:/} client=${3//:/} port expected guid
  local target=$srpt/0x$gid listener=$srpt/discovery_auth/rdma_cm_port
  check_port "$2"
  [[ $7 != iWARP || $8 == *:* || ! -d /proc/sys/net/ipv6 ]] || skip "on iWARP ib_srpt hears only IPv6, and this port's address is $8"
  expected=$(guid_to_use "$1" "$6")
  begin server
  mount_configfs
  load_modules target_core_file ib_srpt
  guid=$(</sys/module/ib_srpt/parameters/srpt_service_guid)
  [[ $guid == "$expected" ]] || skip "the ib_srpt of $HOSTNAME has a GUID that the client cannot know. Use --set srp_guid=$guid"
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

# log_in SERVER_ADDRESS PORT ADDRESS DEVICE DEVICE_PORT SERVER_GID SRP_GUID
log_in() {
  local add_target=/sys/class/infiniband_srp/srp-$4-$5/add_target guid
  guid=$(guid_to_use "$6" "$7")
  begin client
  load_modules sd_mod ib_srp
  expect_modules sg
  [[ -f $add_target ]] || skip "ib_srp does not support $4"
  on_undo log_out_srp "$guid" "$(having "$guid" /sys/class/scsi_host/*/ioc_guid | xargs)"
  attach srp put "dest=$(bracketed "$1"):$2,src=$(bracketed "$3"),id_ext=${guid#0x},ioc_guid=${guid#0x},initiator_ext=$extension" "$add_target" "log in"
}

"$@"
