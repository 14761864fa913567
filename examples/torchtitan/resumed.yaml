description: Rank 1 gets SIGKILL in step 4. The job is started again, and goes on from its checkpoint of step 2.
job:
  backend: nccl
  requirements: [-r requirements.txt]
  batch: train.sbatch
  env: {MORE_OPTIONS: --debug.seed 0 --checkpoint.enable --checkpoint.interval 2}
  shared: [outputs]
  requeues: 1
faults:
  - {type: kill-rank, rank: 1, step: 4}
expect: []
recovery: {restarts: 1, resumed_from: 2, lost_steps: 1, same_as_control: true}
