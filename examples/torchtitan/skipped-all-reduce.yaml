description: Rank 1 leaves out one of the functional collectives that average the loss.
job:
  backend: nccl
  requirements: [-r requirements.txt]
  batch: train.sbatch
faults:
  - {type: skip-collective, rank: 1, op: all_reduce, occurrence: 13}
expect:
  - {kind: skipped-collective, ranks: [1]}
