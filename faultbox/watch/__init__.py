"""A user's live job to evidence. Linux only.

session    the loop: serve the hooks, pass signals on, collect at a hang and at the end
command    the job's process tree
relay      its output, passed through
transcript what is kept of that
progress   whether it is getting anywhere
workers    its Python processes, for jobs whose ranks do not announce themselves
collector  all of that as a node's evidence
folder     where the evidence goes, beside that of other nodes
"""

from faultbox.watch.session import Watched, watch

__all__ = ["Watched", "watch"]
