# Each line that starts with "=" must be the same under Slurm and under faultbox.
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
second=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | tail -n 1)
names='SLURMD_NODENAME|SLURM_(CPUS_ON_NODE|CPUS_PER_TASK|GTIDS|JOB_(CPUS_PER_NODE|NAME|NUM_NODES|PARTITION|USER|UID)'
names+='|LOCALID|MEM_PER_NODE|NNODES|NODEID|NPROCS|NTASKS|NTASKS_PER_NODE|PROCID|TASKS_PER_NODE'
names+='|STEP_?ID|STEP_NUM_(NODES|TASKS)|STEP_TASKS_PER_NODE)'

say() { sed "s/$first/FIRST/g; s/$second/SECOND/g; s/^/= /"; }

variables() {
    env | grep -E "^($names|ENVIRONMENT)=" | sort | say
    srun --label env | grep -E "^[0-9]+: ($names)=" | sort | say
}

layout() {
    echo "srun $1" | say
    srun $1 sh -c 'echo $SLURM_PROCID on $(hostname): $SLURM_NODEID $SLURM_LOCALID $SLURM_NTASKS $SLURM_NNODES \
        $SLURM_JOB_NUM_NODES $SLURM_TASKS_PER_NODE $SLURM_NTASKS_PER_NODE' 2>&1 | sed 's/ for job [0-9]*//' | sort | say
    echo "exit code ${PIPESTATUS[0]}" | say
}

prints() {
    echo "$*" | sed "s|$SLURM_SUBMIT_DIR||" | say
    "$@" 2>/dev/null | sort | say
}

ends() {
    "$@" 2>/dev/null
    echo "$* exits $?" | say
}

signalled() {
    srun -n2 bash -c "trap 'exit 4' USR1; touch $1-\$SLURM_PROCID; while :; do sleep 0.1; done" 2>/dev/null &
    until [ -e "$1-0" ] && [ -e "$1-1" ]; do sleep 0.05; done
    sleep 0.3
    kill "-$1" $!
    wait $!
    echo "after SIG$1, srun exits $?" | say
}
