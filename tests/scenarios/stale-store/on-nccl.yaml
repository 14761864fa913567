description: After a restart, node 1 reads the NCCL id that rank 0 had published before it.
job:
  backend: nccl
  nodes: 2
  ranks_per_node: 1
  script: ../recovery/stateful.py
  args: [--plain-store]
  env: {NCCL_SOCKET_RETRY_CNT: 3}
  max_restarts: 1
  shared: [checkpoints]
faults:
  - {type: kill-rank, rank: 1, step: 7}
expect:
  - kind: stale-store
