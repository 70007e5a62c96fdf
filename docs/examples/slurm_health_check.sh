#!/bin/bash
# Slurm's HealthCheckProgram. Drains this node if verbench check finds it bad, and then exits 1.
# Install it as /etc/slurm/verbench-health-check. Its arguments go to verbench check.
set -u
PATH=/usr/local/bin:/usr/bin:/bin # Slurm sets none.
node=${SLURMD_NODENAME:-$(hostname -s)}

# A job's prolog waits here, so that the job does not slow a loopback run that is under way.
exec 9>/run/verbench-health-check.lock
flock --wait 15 9

state=$(timeout 10 sinfo --noheader --nodes="$node" --format=%T)
flags=(--expect /etc/verbench/host.toml)
# A loopback run would slow a job, and the job would make a good NIC look slow.
case $state in
  idle* | drained* | down* | unknown*) ;;
  *) flags+=(--loopback none) ;;
esac

output=$(verbench check "${flags[@]}" "$@" 9>&-)
status=$?
verdict=${output%%$'\n'*}
((status != 0)) || exit 0
logger --tag verbench -- "${verdict:-verbench check exited with $status}"
# Only 3 means bad. A check that could not test, say for a typo in its file, must not drain a cluster.
((status == 3)) || exit 0

case $state in
  drain* | down* | fail*) ;; # Keep the reason that it has.
  *) timeout 10 scontrol update NodeName="$node" State=DRAIN Reason="$verdict" ;;
esac
exit 1
