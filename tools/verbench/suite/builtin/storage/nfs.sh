#!/usr/bin/env bash
# shellcheck disable=SC2154 # common.sh sets these variables.

# export_folder CLIENT:FOLDER. Every user of the client is nobody, and subtree_check keeps it inside the folder.
export_folder() {
  exportfs -i -o rw,sync,sec=sys,all_squash,anonuid=65534,anongid=65534,subtree_check,fsid=76657262656e63680000000000000000 "$1"
}

# run_mountd CLIENT FOLDER PORT: serves that folder alone. Neither mountd nor nfsd sees the real /var/lib/nfs.
run_mountd() {
  local root=/var/lib/nfs/root
  try "hide /var/lib/nfs" mount -n -t tmpfs verbench /var/lib/nfs
  touch /var/lib/nfs/{etab,rmtab}
  mkdir -p "$root$2"
  mount -n --bind "$2" "$root$2"
  exportfs -i -o ro,sec=sys,all_squash,no_subtree_check,fsid=0 "$1:$root"
  export_folder "$1:$root$2"
  put "rdma $3" /proc/fs/nfsd/portlist
  put 4 /proc/fs/nfsd/threads
  put Y /proc/fs/nfsd/v4_end_grace
  exec setsid rpc.mountd --foreground -N 2 -N 3
}

mountd_is_ready() { [[ -n $(find "/proc/$1/fd" -lname '*/nfsd.fh/channel' 2>/dev/null) ]]; }

# start_server PORT CLIENT FOLDER: NFSv4 on RDMA and nothing else, so it needs no rpcbind.
start_server() {
  local tracker=/sys/module/nfsd/parameters/cltrack_prog
  if [[ ! -f /proc/fs/nfsd/threads ]]; then
    on_undo unmount /proc/fs/nfsd
    try "mount /proc/fs/nfsd" mount -n -t nfsd nfsd /proc/fs/nfsd
  fi
  if [[ -n $(</proc/fs/nfsd/portlist) ]] || runs rpc.mountd || runs nfsv4.exportd || runs ganesha.nfsd; then
    skip "$HOSTNAME runs parts of an NFS server, but no nfsd"
  fi
  # Either of these would record our client in the real /var/lib/nfs, and drop the records of real clients.
  ! runs nfsdcld || skip "$HOSTNAME runs nfsdcld, but no nfsd. Stop nfsdcld, or start the NFS server with rdma=y"
  ! grep -qs . $tracker || change /bin/true $tracker
  on_undo restore "$(</proc/fs/nfsd/versions)"$'\n' /proc/fs/nfsd/versions
  put $'-2 -3 +4 +4.1\n' /proc/fs/nfsd/versions
  on_undo stop_nfsd
  start_daemon mountd "$2" "$3" "$1"
}

# make_export PORT CLIENT_ADDRESS FOLDER LARGE
make_export() {
  local client
  check_port "$1"
  client=$(bracketed "$2")
  begin server
  need_programs exportfs rpc.mountd
  load_modules nfsd rpcrdma
  make_backing_file "$3" "$4"
  chgrp 65534 "$file"
  chmod g+rw "$file"

  if grep -q '^th 0 ' /proc/net/rpc/nfsd; then
    start_server "$1" "$client" "${file%/*}"
  elif grep -qsx "rdma $1" /proc/fs/nfsd/portlist; then
    on_undo unexport "$client:${file%/*}"
    try "export ${file%/*}" export_folder "$client:${file%/*}"
  else
    # Only a restart removes a listener, so we add none.
    skip "the NFS server of $HOSTNAME does not listen on RDMA port $1. Set rdma=y in its /etc/nfs.conf, or use --set nfs_port="
  fi
}

# mount_export SERVER_ADDRESS PORT FOLDER
mount_export() {
  local protocol=rdma version said reasons=
  [[ $1 != *:* ]] || protocol=rdma6
  begin client
  need_programs mount.nfs
  load_modules nfs rpcrdma
  if [[ -s $state/server ]] && grep -qsx Y /sys/module/nfs/parameters/localio_enabled; then
    skip "within one host, NFS's LOCALIO would bypass RDMA"
  fi
  expect_modules nfsv3 nfsv4 rpcsec_gss_krb5
  make_dirs "$state/mount"
  on_undo unmount "$state/mount"
  # A running server may lack a version, and NFSv4 reuses a TCP connection that it has to the same server.
  for version in 4 3; do
    if said=$(mount.nfs "$(bracketed "$1"):${3%/}/verbench-server" "$state/mount" -n \
      -o "vers=$version,proto=$protocol,port=$2,sec=sys,nolock,soft,timeo=50,retrans=2,retry=0,nosuid,nodev,noexec" 2>&1); then
      nfs_uses_rdma && return
      said="the kernel chose a transport other than RDMA"
      umount -n "$state/mount"
    fi
    reasons+=" NFSv$version: ${said#mount.nfs: }."
  done
  fail "cannot mount.$reasons"
}

"$@"
