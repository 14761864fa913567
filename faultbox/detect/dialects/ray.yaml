signs: [(raylet, /ray/, 'ray::']
prefixes:
  - '\((?!Worker_|Vllm)(?:[^()]|\([^()]*\)){0,80}?\bpid=(?P<pid>\d{1,9})(?:, ip=(?P<host>[\w.:-]{1,60}))?[^()]{0,60}\)'
  - '\(raylet(?:, ip=(?P<host>[\w.:-]{1,60}))?\)'
says:
  relays: ['RayTaskError|WorkerGroupError|TrainingFailedError|Actor\w*Error']
  succeeds: ['Job .raysubmit_\w+. succeeded']
  fails: ['Job .raysubmit_\w+. failed', 'Job entrypoint command failed']
advice:
  worker-vanished: >-
    Ray keeps that worker's log on its node, in /tmp/ray/session_latest/logs, under a name that ends with its pid. If the log
    shows no error, look in that node's `dmesg` for the out-of-memory killer.
  port-in-use: Find the holder with `ss -ltnp`. It is often an actor of an earlier job, which `ray stop` ends.
