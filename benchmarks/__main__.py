from itertools import chain

from benchmarks import computing, dumps, logs, nccl, packing, recovery, replay, runs, watch
from benchmarks.table import print_table

print_table(
    chain.from_iterable(group.run() for group in (runs, replay, nccl, recovery, computing, logs, packing, dumps, watch))
)
