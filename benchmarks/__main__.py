from itertools import chain

from benchmarks import computing, dumps, logs, nccl, packing, runs, watch
from benchmarks.table import print_table

print_table(chain.from_iterable(group.run() for group in (runs, nccl, computing, logs, packing, dumps, watch)))
