"""Coded rules that read the state of a job: dumps, RAS reports, stacks, exit codes, node inventories and pods."""
