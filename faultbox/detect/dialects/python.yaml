# Training scripts in general, and the shell around them.
says:
  joins:
    - '\b(?i:world_size|world size)[''"]?(?: ?[=:] ?| is | \.+ | )(?P<world>\d{1,7})\b'
    - '\b(?:nnodes|num_nodes|num_machines)[''"]?(?: ?[=:] ?| )(?P<nodes>\d{1,6})\b'
  steps:
    - '(?i:loss)[''"]? ?[:=]? ?-?\d'
    - '\b(?i:step|iter|iteration|epoch|batch)s?[''"]? ?[:=#]? ?\[? ?\d'
    - '(?:\dit/s|\ds/it)\b'
    - 'POST [^"\n]{1,80} HTTP/1\.1" 200'
  begins:
    - '\b(?:[Ss]aving (?:the |final )?(?:model|checkpoint|state|weights)|[Ss]tart(?:ing)? (?:to )?(?:train|eval))'
  saves: ['\b[Ss]aving (?:the |final |a )?(?:model|checkpoint|state|weights)']
  catches:
    - 'Exception ignored (?:in|on|while)'
    - 'Error in atexit'
    - '--- Logging error'
  relays:
    - 'CalledProcessError[^\n]*(?:python|torchrun|deepspeed|accelerate|mpirun|srun|died with)'
    - 'BrokenPipeError|ConnectionResetError|EOFError$|CancelledError'
  says_done:
    - '(?:^|[-:\]|>=*] ?)(?i:training |finetuning |fine-tuning )(?:is |has )?(?i:completed?|finished|done|succeeded)\b'
    - '(?i:finished training|done training|training time:? \d|total training time)'
  fails:
    - 'terminate called|core dumped'
    - '(?:xited with|xits with|xit with|non-zero) (?:exit |return |status )*(?:code|status):? (?:= )?-?[1-9]'
    - '^(?i:exit code|exit status|exitcode)(?: was)? ?[:=]? ?[1-9]\d{0,2}$'
  epilogue:
    - '^\W*(?i:(?:job|run|script) (?:\S+ )?(?:finished|ended|completed?|done|end time)|done\W*$|finished|end(?:ed)? (?:time|date|at)|elapsed)'
    - '^(?:real|user) \d+m'
    - '^wandb: '
advice:
  launcher-signalled SIGHUP: The terminal closed, and nohup does not shield a launcher's children. Use tmux or setsid.
  launcher-signalled SIGINT: Someone pressed Ctrl-C. If the job had hung before that, its stacks show where.
