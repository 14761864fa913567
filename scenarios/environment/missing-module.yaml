description: >
  Jinja is not installed on node 1. Its ranks die at the import, and node 0 waits in silence.
job:
  nodes: 2
  ranks_per_node: 2
faults:
  - {type: hide-module, module: jinja2, node: 1}
expect:
  - {kind: missing-module, ranks: [2, 3], facts: {module: jinja2}}
