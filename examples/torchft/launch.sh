#!/bin/sh
# Each node is one replica group with a torchrun of its own. The first also runs the lighthouse that they find each other by.
if [ "$NODE_RANK" = 0 ]; then
    torchft_lighthouse --min_replicas 1 --quorum_tick_ms 100 --join_timeout_ms 10000 &
fi
export REPLICA_GROUP_ID="$NODE_RANK" REPLICA_GROUPS="$NNODES" TORCHFT_LIGHTHOUSE="http://$MASTER_ADDR:29510"
exec torchrun --nproc_per_node "$NPROC_PER_NODE" --master_addr "$(hostname)" --master_port 29501 train.py
