#!/bin/bash
# Slurm's Prolog. On a bad node it sets the drain reason and fails, so that Slurm requeues the job.
# Install it as /etc/slurm/verbench-prolog. The job waits for it, so it leaves out all that is slow.
exec /etc/slurm/verbench-health-check --loopback none --watch 0
