"""One model of a job: launches of processes, the links between their failures, and the roots of those links."""
