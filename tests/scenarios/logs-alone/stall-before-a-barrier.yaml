description: >
  The ranks that wait in the barrier raise, and say nothing of which call it was. NCCL's own lines give the job's size,
  so the logs alone show which rank was silent.
job: {nodes: 4, ranks_per_node: 1, env: {NCCL_DEBUG: INFO, NCCL_DEBUG_SUBSYS: INIT}}
faults:
  - {type: stall-rank, rank: 2, step: 3}
expect:
  - {kind: rank-stalled, ranks: [2]}
