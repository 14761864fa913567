description: A Slurm batch script for 16 nodes of 8 GPUs runs on two nodes of one, and rank 1 gets SIGKILL in step 3.
job:
  batch: train.sbatch
  nodes: 2
  ranks_per_node: 1
  backend: nccl
faults:
  - {type: kill-rank, rank: 1, step: 3}
expect:
  - {kind: rank-killed, ranks: [1]}
