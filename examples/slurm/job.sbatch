#!/bin/bash
# Runs an MPI program that uses Perdure, and goes back into the queue when it is preempted, nears
# its time limit or loses a rank.
#
#     sbatch --nodes 2 --ntasks 8 --time 4:00:00 job.sbatch perdure-heat --size 20000 --steps 1000000
#
#SBATCH --requeue
#SBATCH --open-mode=append

most_requeues=20 # After which a crash is final.

# Slurm kills a step's processes when it ends. In a step of their own, the daemons outlive a crash
# and finish its flushes. Each prints a line once ranks can reach it.
nodes=$SLURM_JOB_NUM_NODES
exec {ready}< <(
  srun --overlap --mpi=none --nodes "$nodes" --ntasks "$nodes" --ntasks-per-node 1 \
    perdured --idle 1h --announce
)
daemons=$!
head -n "$nodes" <&"$ready" >/dev/null

# It asks Slurm for the time limit. The ranks get a preemption's SIGTERM themselves.
perdure run --job "$SLURM_JOB_NAME-$SLURM_JOB_ID" -- srun --overlap --kill-on-bad-exit "$@"
status=$?

# The daemons end once their flushes are done.
step=$(squeue --noheader --steps --jobs "$SLURM_JOB_ID" --format '%i %j' | awk '$2 == "perdured" { print $1 }')
[[ -z $step ]] || scancel --signal TERM "$step"
wait "$daemons"

if ((status == 75 || (status > 128 && ${SLURM_RESTART_COUNT:-0} < most_requeues))); then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
