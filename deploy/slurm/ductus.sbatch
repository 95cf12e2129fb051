#!/bin/bash
# Usage: sbatch --nodes=N --cpus-per-task=C ductus.sbatch INPUT... --out DIR [OPTION...]
#
# Runs `ductus run` with these arguments on the first node, and a worker on every node.
# A job that is pre-empted, or that nears its time limit, goes back into the queue and resumes.
#
#SBATCH --job-name=ductus
#SBATCH --ntasks-per-node=1
#SBATCH --mem-per-cpu=2G
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -u

export DUCTUS=${DUCTUS:-ductus}
threads=${SLURM_CPUS_PER_TASK:-$SLURM_CPUS_ON_NODE}

# The token travels in a folder that only this user can open, on the shared file system.
secrets=$(mktemp -d "$PWD/.ductus-join-$SLURM_JOB_ID-XXXXXX") || exit
trap 'rm -rf "$secrets"' EXIT
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1

"$DUCTUS" run "$@" --listen 0.0.0.0:0 --join-file "$secrets/join.json" --local-workers 0 &
coordinator=$!

# Slurm restarts no task, so each starts its worker again if it dies, as when a page crashes it.
# shellcheck disable=SC2016
srun --cpus-per-task="$threads" --kill-on-bad-exit=0 --wait=0 \
    bash -c 'for _ in {1..20}; do "$DUCTUS" worker "$@" && break; sleep 1; done' worker \
    --join-file "$secrets/join.json" --threads "$threads" &

# The job's status is the coordinator's. A trapped signal ends `wait` early, so wait again.
while wait "$coordinator"; status=$?; kill -0 "$coordinator" 2>/dev/null; do :; done
exit "$status"
