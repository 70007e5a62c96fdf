#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

host_name() { echo "${nvme_subsystem%:*}:$1"; }

# make_target ADDRESS PORT CLIENT_ADDRESS FOLDER LARGE
make_target() {
  local nvmet=$configfs/nvmet family=ipv4 host
  local subsystem=$nvmet/subsystems/$nvme_subsystem port=$nvmet/ports/$2
  check_port "$2"
  host=$nvmet/hosts/$(host_name "$3")
  [[ $1 != *:* ]] || family=ipv6
  begin server
  mount_configfs
  load_modules nvmet_rdma
  make_backing_file "$4" "$5"

  make_dirs "$host" "$subsystem"{,/namespaces/1} "$port"
  put verbench-nvme "$subsystem/attr_serial"
  make_link "$host" "$subsystem/allowed_hosts/verbench"
  # Not every file system has O_DIRECT.
  put 1 "$subsystem/namespaces/1/buffered_io"
  put "$file" "$subsystem/namespaces/1/device_path"
  put 1 "$subsystem/namespaces/1/enable"
  put rdma "$port/addr_trtype"
  put $family "$port/addr_adrfam"
  put "$1" "$port/addr_traddr"
  put "$2" "$port/addr_trsvcid"
  make_link "$subsystem" "$port/subsystems/verbench"
}

# log_in SERVER_ADDRESS PORT ADDRESS
log_in() {
  local target=transport=rdma,traddr=$1,trsvcid=$2,nqn=$nvme_subsystem host
  host=host_traddr=$3,hostnqn=$(host_name "$3"),hostid=76657262-656e-4368-8000-000000000000
  begin client
  load_modules nvme_rdma
  on_undo log_out_nvme
  attach nvme put "$target,$host,reconnect_delay=5,ctrl_loss_tmo=15" /dev/nvme-fabrics "log in"
}

"$@"
