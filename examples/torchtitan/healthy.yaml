description: The job as it is.
job:
  backend: nccl
  requirements: [-r requirements.txt]
  batch: train.sbatch
expect: []
