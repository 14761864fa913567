#!/bin/bash
#SBATCH -N 2 --ntasks-per-node=2 -c 3 -J "my job" --mem=1G -t 10 # A comment.

# So is this.
#SBATCH --partition main
. ./probes.sh
#SBATCH --nodes=5

variables
for options in "" -N1 -n1 -n2 -n3 -n5 "-N2 -n1" -N3 --ntasks-per-node=1 "--ntasks-per-node 1 -n2" "-w $second" \
    "-N1 -n1 -w $second" "-N1 -n1 -r1" "-x $first -N1 -n2" "-w nowhere"; do
    layout "$options"
done

ends srun sh -c 'exit $SLURM_PROCID'
ends srun sh -c '[ $SLURM_PROCID = 1 ] && kill -KILL $$; exit 200'
ends srun sh -c '[ $SLURM_PROCID = 1 ] && kill -TERM $$; sleep 0.3; kill -KILL $$'
ends srun --kill-on-bad-exit sh -c '[ $SLURM_PROCID = 3 ] && exit 3; sleep 60'
ends srun -K1 sh -c '[ $SLURM_PROCID = 3 ] && kill -KILL $$; sleep 60'
ends srun -K0 sh -c '[ $SLURM_PROCID = 3 ] && exit 3; sleep 0.3'
ends srun --wait=1 sh -c '[ $SLURM_PROCID = 3 ] || sleep 60'
ends srun no-such-program
signalled TERM
signalled USR1

echo input | prints srun -l cat
prints srun -lu printf 'one\nunfinished'
export SET_BY_THE_SCRIPT=1
prints srun -n2 --export=ALL,NAMED=2 sh -c 'echo $SET_BY_THE_SCRIPT $NAMED'
prints srun -n2 --export=NAMED=2 /bin/sh -c 'echo $SET_BY_THE_SCRIPT $NAMED $SLURM_PROCID'
greet() { echo "a function on $SLURMD_NODENAME"; }
export -f greet
prints srun -n2 bash -c greet
mkdir below && echo "written by the script" >below/file
prints srun -n2 --chdir=below cat file "$SLURM_SUBMIT_DIR/below/file"
(ulimit -Sn 333 && prints srun -n2 sh -c 'ulimit -n')
srun -J step -o '%x-%2t-%n.out' sh -c 'echo $SLURM_PROCID; echo error >&2'
prints grep -H . *.out

prints scontrol show hostnames
prints scontrol show hostname 'a[08-11,7],b,c[1-2]x[3-4]'
prints scontrol show hostlist a1,a2,a3,a5,b
exit 7
