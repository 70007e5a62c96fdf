#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

# find_disk PROTOCOL: sets $disk and its $sector size. Fails unless it is ours, and reached through RDMA.
find_disk() {
  local disks found address
  if [[ $1 == nfs ]]; then
    nfs_uses_rdma || fail "$state/mount is not mounted through RDMA"
    disk=$state/mount/data sector=512
    return
  fi
  mapfile -t disks < <(disks_of "$1")
  ((${#disks[@]} == 1)) || fail "${#disks[@]} disks have the serial number verbench-$1"
  found=${disks[0]}
  disk=/dev/${found##*/} sector=$(<"$found/queue/logical_block_size")
  address=$(readlink "$found/device") address=${address##*/}
  case $1 in
    iser) grep -qx iscsi_iser "/sys/class/scsi_host/host${address%%:*}/proc_name" ;;
    srp) grep -qx ib_srp "/sys/class/scsi_host/host${address%%:*}/proc_name" ;;
    nvme) grep -qsx rdma "$found"/device/{,nvme*/}transport ;;
  esac || fail "$disk is not reached through RDMA"
}

# prepare PROTOCOL SIZE: O_DIRECT moves whole sectors. dd moves $count blocks, and leaves the first MiB alone.
prepare() {
  begin client
  need_programs cmp
  find_disk "$1"
  bytes=$(numfmt --from=iec "$2")
  bytes=$(((bytes + sector - 1) / sector * sector))
  block=$((bytes < 1 << 20 ? bytes : 1 << 20))
  count=$((bytes / block)) offset=$(((1 << 20) / block))
}

# write PROTOCOL SIZE FOLDER
write() {
  prepare "$1" "$2"
  make_file "$3" "$bytes"
  dd if=/dev/urandom of="$file" bs="$block" count="$count" iflag=fullblock conv=notrunc status=none
  try "write to $disk" dd if="$file" of="$disk" bs="$block" seek="$offset" oflag=direct conv=nocreat,notrunc,fsync status=none
}

read_back() { dd if="$disk" bs="$block" skip="$offset" count="$count" iflag=direct status=none; }

# compare PROTOCOL SIZE FOLDER
compare() {
  local said
  prepare "$1" "$2"
  said=$({ read_back | cmp - "$3/verbench-client/data"; } 2>&1) && return
  [[ ! $said =~ differ:\ [a-z]+\ ([0-9]+) ]] || fail "what was read differs from what was written, first at byte $((BASH_REMATCH[1] - 1)) of $bytes"
  fail "cannot read $disk: $said"
}

"$@"
