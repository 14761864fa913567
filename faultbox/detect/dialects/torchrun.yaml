# Also torch.distributed.launch, and Accelerate, which runs it.
signs: [torchrun, distributed/elastic, distributed.elastic, distributed/run.py, distributed/launch.py, distributed.launch]
starts_ranks: true
prefixes:
  - '\[(?:default|trainer|worker)(?P<local_rank>\d{1,9})(?:\|\d+)?\]:'
  - '\[(?!rank)[a-zA-Z_]+\d+\]:'
  - '[\w.-]{1,60}/(?P<source>\d{1,6}) (?=\[default)' # TorchX and NeMo-Run
says:
  joins:
    - 'global_world_sizes=\[(?P<world>\d{1,7})'
  exits:
    - '(?:host : (?P<host>\S+)\s)?rank ?: (?P<rank>\d{1,10}) \(local_rank: (?P<local_rank>\d{1,10})\)\sexitcode ?: (?P<code>-?\d{1,10}) \(pid: (?P<pid>\d{1,10})\)'
  quotes:
    - 'rank ?: (?P<rank>\d{1,10}) \(local_rank: (?P<local_rank>\d{1,10})\)\sexitcode'
  starts:
    - 'Setting OMP_NUM_THREADS environment variable for each process'
    - 'Starting elastic_operator with launch configs'
    - 'values were not passed to accelerate launch'
  catches: ['on exit barrier']
  relays: ['ChildFailedError|SignalException']
  succeeds:
    - 'worker group successfully finished'
    - 'group finished \((?:WorkerState\.)?SUCCEEDED'
  fails: ['failed \(exitcode|ChildFailedError|closing signal|Killing subprocess']
  may_restart: ['failed \(exitcode']
  restarts: ['will restart worker group', 'restart_count=[1-9]']
  cleans_up:
    - 'Sending process (?P<pid>\d{1,9}) closing signal'
    - '(?P<forced>Unable) to shutdown process (?P<pid>\d{1,9}) via'
advice:
  port-in-use: >-
    Find the holder with `ss -ltnp` (`netstat -ano` on Windows); it is often a rank left over from an earlier run.
    Give each job its own --master-port or --rdzv-endpoint, or use `torchrun --standalone`.
  port-bind-failed: >-
    If the job then hung or failed, give it a port of its own. With the c10d rendezvous, torchrun joins the holder's
    store, which may belong to another job.
  exit-status: Find that rank's output. It comes before the launcher's report, or lies in torchrun's --log-dir.
