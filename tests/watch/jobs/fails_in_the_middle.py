"""Print 18 MB, run out of memory, print 4 MB more, and end with a peer's complaint."""

import sys

print("loading shard 17 of the training set\n" * 500_000, end="")
print(
    "[rank1]: Traceback (most recent call last):\n"
    '[rank1]:   File "/job/train.py", line 40, in <module>\n'
    "[rank1]:     loss = model(batch)\n"
    f"[rank1]: {sys.argv[1]}"
)
print("gpu7:41:52 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC\n" * 60_000, end="")
print("[rank0]: RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4711")
sys.exit(1)
