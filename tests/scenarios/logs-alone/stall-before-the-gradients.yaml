description: >
  The ranks that wait for their gradients are in no call that could raise, so their watchdogs abort them. They are
  victims, and have not crashed.
job:
  nodes: 4
  ranks_per_node: 1
  backend: nccl
  script: ../../../examples/plain-ddp/train.py
  env: {NCCL_DEBUG: INFO, NCCL_DEBUG_SUBSYS: INIT, TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC: 250}
faults:
  - {type: stall-rank, rank: 1, step: 3}
expect:
  - {kind: rank-stalled, ranks: [1]}
