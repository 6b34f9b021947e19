#!/usr/bin/env bash
#SBATCH --job-name=raysim
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --mem-per-cpu=1G
#SBATCH --time=04:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --open-mode=append

# With raysim's environment active, and the arguments of `raysim run`:
#   sbatch cluster/slurm.sh multi-attempt --reps 10000 --out /shared/runs/multi-attempt
# A job that is requeued or submitted again resumes the run.
set -euo pipefail

# Other users share the network. The token travels in the environment, and is in no command line.
RAY_AUTH_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0

# Slurm's TMPDIR is often too long for a socket's path, and numba's cache must not be shared between
# nodes, because its writes are not locked.
export RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID-${SLURM_RESTART_COUNT:-0}
export NUMBA_CACHE_DIR=$RAY_TMPDIR/numba

prepare_node() {
    mkdir -m 700 "$RAY_TMPDIR"
    trap 'rm -rf "$RAY_TMPDIR"' EXIT
}

start_ray() {
    # Ray would count all of the machine's cores, and nproc counts those that the job is bound to.
    local cores
    cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
    # Free ports are chosen, since another job's Ray may be on the same machine.
    ray start --num-cpus=$((cores < SLURM_CPUS_PER_TASK ? cores : SLURM_CPUS_PER_TASK)) \
        --num-gpus=0 --resources='{"TPU": 0}' --object-store-memory=104857600 \
        --min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0 "$@"
}

port=$((20000 + SLURM_JOB_ID % 10000))
address=$(hostname):$port

# Slurm ends these processes with the job. `ray stop` would end those of your other jobs as well.
prepare_node
start_ray --head --port="$port" --include-dashboard=false --ray-client-server-port=$((port - 10000))

others=$((SLURM_JOB_NUM_NODES - 1))
if ((others)); then
    export -f prepare_node start_ray
    srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" --export=ALL \
        --cpus-per-task="$SLURM_CPUS_PER_TASK" --cpu-bind=cores --no-kill --kill-on-bad-exit=0 \
        bash -c 'prepare_node && start_ray "$@"' - --address="$address" --block &
fi

# The run takes in the other nodes as they come up.
raysim run --address="$address" "$@"
