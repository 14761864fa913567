description: >
  Two nodes are broken in unrelated ways: node 0 lacks a module, and node 1 a variable. Mending either leaves the job
  as dead as before, so both must be reported.
job:
  nodes: 2
  ranks_per_node: 2
faults:
  - {type: hide-module, module: jinja2, node: 0}
  - {type: unset-variable, node: 1, name: MASTER_ADDR}
expect:
  - {kind: missing-module, ranks: [0, 1]}
  - {kind: missing-env, ranks: [2, 3]}
