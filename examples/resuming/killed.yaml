description: Rank 1 gets SIGKILL in step 7. torchrun restarts the ranks, which go on from their checkpoint of step 4.
job:
  ranks_per_node: 2
  backend: nccl
  script: train.py
  max_restarts: 1
  shared: [checkpoints]
faults:
  - {type: kill-rank, rank: 1, step: 7}
expect: []
recovery: {restarts: 1, resumed_from: 4, lost_steps: {at_most: 4}, same_as_control: true}
