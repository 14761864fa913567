"""What runs inside a node: Python 3.8 or later, the standard library and torch, and nothing else of faultbox.

    resident     where the node is not a fork of this machine: starts its servers, and carries their messages
    server       imports torch once, then forks a supervisor for each job
    supervisor   makes the job's namespaces, forks an agent for each node, and cleans up after them
    agent        obeys the harness over a pipe: starts the launcher, acts on the node, sends back evidence
    hooks        load into every Python process of the job, and talk to the agent

Inside a node this package is called `faultbox_node` (see `startup/`), so its imports are all relative.
"""
