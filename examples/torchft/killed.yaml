description: The second replica group's only rank gets SIGKILL in step 4, and the first group finishes alone.
job:
  nodes: 2
  ranks_per_node: 1
  backend: nccl
  command: sh launch.sh
  requirements: [-r requirements.txt]
faults:
  - {type: kill-rank, rank: 1, step: 4}
expect:
  - {kind: rank-killed, ranks: [1]}
