#!/usr/bin/env bash
# mpi-as-user USER MPIRUN SIZE DEVICE PORT NETWORK: two ranks on this host, without root's privileges.

user=$1 size=$3 device=$4 port=$5 network=$6
mpirun=$(realpath -s "$(command -v "$2")")
program=$(realpath "$(command -v verbench-mpi)")
enter_scratch
mkdir -m 700 home

as_user=()
if ((EUID == 0)); then
  uid=$(id -u -- "$user" 2>/dev/null) || fail "there is no user '$user'; name one with --set user=NAME"
  ((uid != 0)) || fail "$user is not an ordinary user; name one with --set user=NAME"
  chown "$uid" home
  # runuser applies the user's limits.conf. Where that sets no limit, root's must not be inherited.
  if [[ $(ulimit -l) == unlimited ]] || (($(ulimit -l) > 8192)); then ulimit -l 8192; fi
  as_user=(runuser -u "$user" --)
  "${as_user[@]}" test -x "$program" || skip "$user cannot run $program"
else
  user=$(id -un)
fi

launch() {
  "${as_user[@]}" env PATH="$PATH" HOME="$PWD/home" TMPDIR="$PWD/home" OMPI_MCA_btl_vader_backing_directory="$PWD/home" \
    OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
    "$mpirun" -np 2 "$program" "$@" >output 2>&1 && cat output && return
  cat output
  fail "as $user, $(grep '^verbench-mpi: ' output | tail -n 1 | grep . || echo "$mpirun failed")"
}

# MPI may choose shared memory or TCP. So the ranks first play ping-pong through verbs, which needs
# the device's files and locked memory.
messages=(-s "$size")
[[ $network != EFA ]] || messages=(-c SRD -s 4K)
launch fabric --test ib_send_lat -d "$device" -i "$port" "${messages[@]}" -n 10 --data_validation --tolerance 99
launch osu_latency -c -m "$size:$size" -i 10 -x 1
