description: >
  Node 1 of an elastic job dies, and comes back a second later. The job ends on both nodes, as if nothing had happened.
job:
  nodes: 2
  ranks_per_node: 2
  rendezvous: c10d
  max_restarts: 1
  shared: [checkpoints]
  min_nodes: 1
  args: [--resume, checkpoints]
  # By default, a rank that has lost a peer takes a minute to abort.
  env: {TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC: 250}
faults:
  - {type: leave-node, node: 1, step: 5, for_seconds: 1}
expect: []
recovery: {restarts: 1, resumed_from: 3, same_as_control: true}
