signs: ['[launch.py:', deepspeed.launcher]
starts_ranks: true
says:
  joins:
    - 'dist_world_size=(?P<world>\d{1,7})'
    - 'process (?P<pid>\d{1,9}) spawned with command: [^\n]*?--local_rank=(?P<local_rank>\d{1,4})'
  exits: ['Process (?P<pid>\d{1,9}) exits successfully']
  starts: ['WORLD INFO DICT']
advice:
  port-in-use: Find the holder with `ss -ltnp`, or give this job its own port with `deepspeed --master_port`.
