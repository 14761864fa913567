description: Rank 0 is killed in its second save. The scheduler starts the whole job again, on both nodes.
job:
  nodes: 2
  ranks_per_node: 1
  backend: nccl
  script: train.py
  requeues: 1
  shared: [checkpoints]
faults:
  - {type: kill-rank, rank: 0, during: save, occurrence: 2}
expect: []
recovery: {restarts: 1, resumed_from: 4, same_as_control: true}
