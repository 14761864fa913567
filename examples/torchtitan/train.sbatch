#!/bin/bash
#SBATCH --job-name=torchtitan
#SBATCH --nodes=2
#SBATCH --ntasks=2
#SBATCH --gpus-per-task=1

# torchtitan's debug model with its default settings, but for the size of the run: FSDP2, bfloat16, flex attention and a
# CUDA graph. Its own launch scripts are not on PyPI. This one starts it as they do, with the same allocator setting.
set -e
python make_assets.py
export PYTORCH_ALLOC_CONF=expandable_segments:True HF_HOME="$PWD/cache" HF_HUB_OFFLINE=1
head_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun torchrun --nnodes "$SLURM_NNODES" --nproc_per_node 1 --rdzv_backend c10d --rdzv_endpoint "$head_node:29500" \
    -m torchtitan.train --module llama3 --config llama3_debugmodel \
    --training.seq_len 16 --training.local_batch_size 1 --training.steps 5 $MORE_OPTIONS
