description: Two replica groups train together.
job:
  nodes: 2
  ranks_per_node: 1
  backend: nccl
  command: sh launch.sh
  requirements: [-r requirements.txt]
expect: []
