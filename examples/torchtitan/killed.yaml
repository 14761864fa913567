description: Rank 1 gets SIGKILL in step 4, when the CUDA graph has been replayed.
job:
  backend: nccl
  requirements: [-r requirements.txt]
  batch: train.sbatch
faults:
  - {type: kill-rank, rank: 1, step: 4}
expect:
  - {kind: rank-killed, ranks: [1]}
