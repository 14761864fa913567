"""What a batch script finds on a node in place of Slurm and of an ssh server.

commands     `srun`, `scontrol` and `ssh` as the script runs them. They ask their own node's agent to start tasks
service      the agent's part: it passes those requests on through the harness, and runs the tasks of its node
"""
