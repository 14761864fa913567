description: After a restart, rank 1 dials the address that rank 0 had before it.
job:
  backend: gloo
  ranks_per_node: 2
  script: ../recovery/stateful.py
  args: [--plain-store]
  max_restarts: 1
  shared: [checkpoints]
faults:
  - {type: kill-rank, rank: 1, step: 7}
expect:
  - kind: stale-store
