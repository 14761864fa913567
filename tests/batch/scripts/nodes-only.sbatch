#!/bin/bash
#SBATCH --nodes=2-2
. ./probes.sh

variables
for options in "" -N1 -n1 "-w $second"; do
    layout "$options"
done
srun sh -c 'exit $((SLURM_NODEID * 5))'
