version: 1
rules:
  - id: port-in-use
    kind: port-collision
    blames: node
    patterns:
      - '(?:Error|Exception|what\(\)): The server socket has failed to (?:listen on any|bind)'
      - 'name: EADDRINUSE'
      - 'failed to listen on any local network address\. (?:The server socket|port: |useIpv6)'
      - 'distributed communication on port (?P<port>\d+), but another process is utilizing it'
      - 'Error: [^\n]{0,80}port[^\n]{0,40} (?:is used by a process already|is already in use)'
      - '(?:Error|Exception|what\(\)): (?:\[Errno \d+\] )?(?:\[[^\]]*\] )?(?:bind: )?[Aa]ddress already in use'
      - '(?:Error|Exception): (?:\[WinError \d+\] )?Only one usage of each socket address'
      - 'Error: \[(?:WinError|Errno) 10048\]'
      - 'error while attempting to bind on address \([^)]*, (?P<port>\d+)[^)]*\): (?:\[errno \d+\] )?address already'
    unless: ['Permission denied|EACCES']
    details: &port
      - 'port: (?P<port>\d+), useIpv6'
      - 'failed to (?:bind to|listen on) \S*\s?\S*:(?P<port>\d+) \((?:errno|system error)'
      - 'already in use \(addr=.tcp://[^ ]*:(?P<port>\d+)'
      - 'Error: [^\n]{0,80}port[^\n\d]{0,20}(?P<port>\d{4,5}) is '
    explanation: Another process already listens on port {port|(the log does not give it)}, which the job needs.
    advice: >-
      Find the holder with `ss -ltnp` (`netstat -ano` on Windows); it is often a rank left over from an earlier run.
      Give each job a port of its own.
    examples:
      match:
        - log: 'torch.distributed.DistNetworkError: The server socket has failed to listen on any local network address. port: 29511, useIpv6: false, code: -98, name: EADDRINUSE, message: address already in use'
          facts: {port: 29511}
        - 'RuntimeError: Address already in use'
        - 'RuntimeError: Only one usage of each socket address (protocol/network address/port) is normally permitted.'
      no_match:
        - '    raise RuntimeError("OSError: Address already in use")'

  - id: port-bind-failed
    kind: port-collision
    severity: error
    blames: node
    patterns:
      - 'server socket has failed to (?:bind to|listen on) \S*:(?P<port>\d+) \((?:errno: (?:98|48)|system error: 100(?:48|13))\b'
      - '\[c10d\] The server socket has failed to listen on any local network address'
      - '[Aa]ddress already in use'
      - 'Only one usage of each socket address'
      - '[Pp]ort (?P<port>\d+) is already in use'
    unless: ['NCCL INFO', 'trying (?:port|another|next)']
    details: *port
    explanation: >-
      A process could not listen on port {port|(the log does not give it)}, because another holds it. With the c10d
      rendezvous, torchrun then joins the holder's store, which may belong to another job.
    advice: If the job then hung or failed, give it a port of its own.
    examples:
      match:
        - log: '[W socket.cpp:464] [c10d] The server socket has failed to bind to 0.0.0.0:29400 (errno: 98 - Address already in use).'
          facts: {port: 29400}
      no_match:
        - '[W socket.cpp:464] [c10d] The server socket cannot be initialized on [::]:29400 (errno: 97 - Address family not supported by protocol).'
        - 'INFO 03-02 10:00:01 utils.py:12] Port 8000 is already in use, trying port 8001'

  - id: port-forbidden
    kind: port-collision
    confidence: medium
    blames: node
    patterns: ['Error: The server socket has failed[^\n]{0,200}(?:Permission denied|EACCES)']
    details: *port
    explanation: The job may not listen on port {port|(the log does not give it)}.
    advice: Choose a --master-port above 1023.
    examples:
      match: ['DistNetworkError: The server socket has failed to bind. port: 80, useIpv6: false, code: -13, name: EACCES']
      no_match: ['PermissionError: [Errno 13] Permission denied: /data']

  - id: foreign-store
    kind: port-collision
    confidence: medium
    blames: nobody
    patterns: ['Ping failed, invalid value returned from server', 'Stop_waiting response is expected']
    explanation: Something answered on the master's port, but not as this job's store would.
    advice: See with `ss -ltnp` what holds the port on the master, and check that all nodes run one version of torch.
    examples:
      match: ['torch.distributed.DistNetworkError: Ping failed, invalid value returned from server. Expected: 71, Got: 1347703880']
      no_match: ['health check: ping failed, trying again']

  - id: launcher-variable-unset
    kind: missing-env
    patterns:
      - 'environment variable (?P<variable>\w+) expected, but not set'
      - 'KeyError[^\n]{0,200}?\n?: ?[''"](?P<variable>(?:LOCAL_|GLOBAL_|NODE_|GROUP_)?(?:RANK|WORLD_SIZE)|MASTER_(?:ADDR|PORT)|SLURM_\w+|OMPI_COMM_\w+|PMIX?_\w+)[''"]'
      - 'rendezvous: (?P<variable>rank|world size|port number|size) (?:parameter )?missing'
      - '(?P<variable>LOCAL_RANK) \(\w+\) != args\.local_rank'
      - 'requires the (?P<variable>LOCAL_RANK) environment variable'
      - 'Error initializing torch\.distributed using env:// rendezvous'
      - 'Namespace. object has no attribute .(?P<variable>local_rank)'
    explanation: '{variable|A variable} is not set, as happens when a distributed script is started without its launcher.'
    advice: Start the script with torchrun, or export RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT yourself.
    examples:
      match:
        - log: 'ValueError: Error initializing torch.distributed using env:// rendezvous: environment variable MASTER_ADDR expected, but not set'
          facts: {variable: MASTER_ADDR}
        - "KeyError: 'WORLD_SIZE'"
      no_match: ["KeyError: 'rank'"]

  - id: launcher-variable-none
    kind: missing-env
    confidence: medium
    patterns: ['TypeError: int\(\) argument must be', 'ValueError: invalid literal for int\(\)']
    after: ['(?:environ|getenv)\S{0,16}(?:RANK|WORLD_SIZE|MASTER_PORT|SLURM_|OMPI_)[^\n]*\n(?:[~^]+\n)?\z']
    explanation: A variable that the launcher sets is absent or empty.
    advice: Start the script with torchrun, or export RANK, LOCAL_RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT yourself.
    examples:
      match:
        - |
          rank = int(os.getenv("RANK"))
          TypeError: int() argument must be a string, a bytes-like object or a real number, not 'NoneType'
      no_match: ["TypeError: int() argument must be a string, a bytes-like object or a real number, not 'list'"]

  - id: rank-numbers-clash
    kind: duplicate-rank
    confidence: medium
    blames: nobody
    patterns: ['Bootstrap Root ?: (?:rank \d+ of \d+ ranks has already checked in|mismatch in (?:rank count|info) from procs)']
    explanation: Two processes claim one rank, or they disagree about the size of the world.
    advice: Give each node its own --node-rank and the same --nnodes. Under Slurm, start one launcher for each node.
    examples:
      match: ['a:9:9 [0] bootstrap.cc:131 NCCL WARN Bootstrap Root : rank 2 of 4 ranks has already checked in']
      no_match: ['a:9:9 [0] NCCL INFO Bootstrap : Using eth0:10.0.0.1<0>']

  - id: local-rank-argument
    kind: missing-env
    patterns:
      - 'unrecognized arguments: [^\n]{0,200}?--local[-_]rank'
      - 'arguments are required: [^\n]{0,200}?--local[-_]rank'
      - 'are not used by the HfArgumentParser: [^\n]{0,200}?--local[-_]rank'
      - '(?:Error|Exception): [^\n\[]{0,100}?(?:\blocal-rank|--local_rank=\d)'
      - '(?i)(?:no such option|unknown command line flag|could not consume arg):? .?-{0,2}local[-_]rank'
    facts: {variable: LOCAL_RANK}
    explanation: The script and its launcher disagree about --local-rank, which torch 2.0 respelled from --local_rank.
    advice: Read LOCAL_RANK from the environment and launch with torchrun, or accept both spellings of the argument.
    examples:
      match: ['main.py: error: unrecognized arguments: --local-rank=3']
      no_match: ['If your script expects `--local-rank` argument to be set, please change it']

  - id: no-process-group
    kind: missing-env
    often_caught: true
    patterns:
      - 'Default process group (?:has not been|is not) initialized'
      - 'DeepSpeed backend not set, please initialize it'
      - 'Horovod has not been initialized'
    explanation: The script used torch.distributed before init_process_group, or without a launcher.
    advice: Call init_process_group first, or guard distributed code (SyncBatchNorm, DistributedSampler) with is_initialized().
    examples:
      match: ['ValueError: Default process group has not been initialized, please make sure to call init_process_group.']
      no_match: ['process group initialized: True']

  - id: interrupted-in-init
    kind: init-hang
    confidence: medium
    blames: nobody
    patterns: ['KeyboardInterrupt', 'SignalException: Process', 'RuntimeError: Interrupted system call']
    after:
      - 'in (?:init_process_group|_store_based_barrier|next_rendezvous|_create_c10d_store|\w*rendezvous_handler|init_distributed|_rendezvous)\b'
      - '\b(?:hvd|bps|horovod|byteps|smp|dist|MPI)\.[iI]nit\(|init_process_group\(|ncclCommInitRank|init_rpc\(|TCPStore\('
    explanation: The job was waiting in its distributed initialisation when it was interrupted. The log does not show for whom.
    advice: >-
      Suspect, in this order: a peer that was never started; a wrong or firewalled master address; nodes with several
      NICs that chose different networks. Name the interface on every node (NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME,
      DMLC_INTERFACE), and run under `faultbox watch`.
    examples:
      match:
        - |
          File "distributed_c10d.py", line 900, in init_process_group
          KeyboardInterrupt
      no_match:
        - |
          File "train.py", line 90, in train_step
          KeyboardInterrupt

  - id: store-wait-in-init
    kind: init-hang
    confidence: medium
    blames: nobody
    patterns:
      - '(?:^|: )(?:Socket Timeout|Wait timeout|wait timeout after)'
      - 'pair\.cc:\d+\] Connect timeout'
    after: ['init_process_group|new_group|_new_process_group_helper|ProcessGroupGloo\(']
    explanation: A rank timed out while its process group was being set up. A peer never got that far, or cannot be reached.
    advice: Read the other nodes' logs for the first error. If they have none, check the interfaces that each node chose.
    examples:
      match:
        - |
          backend_class = ProcessGroupGloo(backend_prefix_store, group_rank, group_size, timeout=timeout)
          torch.distributed.DistStoreError: wait timeout after 20000ms, keys: /default_pg/0//cpu//0/1
      no_match: ['RuntimeError: Socket Timeout']

  - id: stack-in-init
    kind: init-hang
    confidence: medium
    blames: nobody
    patterns: ['^(?:init_process_group|next_rendezvous|ncclCommInitRank) \([\w./-]+\.py:\d+\)$']
    explanation: A py-spy dump shows a process waiting in its distributed initialisation. It does not show for whom.
    advice: Dump the other ranks too. Check that all were started, and that they reach the master on a shared network.
    examples:
      match:
        - |
          Thread 411 (idle): "MainThread"
              _create_c10d_store (torch/distributed/rendezvous.py:177)
              init_process_group (torch/distributed/distributed_c10d.py:1141)
      no_match: ['    init_process_group(backend="nccl")']

  - id: store-wait
    kind: init-hang
    confidence: low
    blames: nobody
    often_caught: true
    fallback: true
    patterns: ['(?:^|Error: )(?:Socket Timeout|Wait timeout|wait timeout after)', 'Error: store->get\([^)\n]*\) got error']
    explanation: A process timed out waiting for a key that a peer should have put in the rendezvous store.
    advice: Check that every node was started and got as far, and read the other nodes' logs for the first error.
    examples:
      match: ['torch.distributed.DistStoreError: Socket Timeout']
      no_match:
        - |
          work = group.barrier(opts=opts)
          RuntimeError: Socket Timeout

  - id: store-wait-in-background
    kind: init-hang
    severity: error
    blames: nobody
    patterns: ['\[c10d\] waitForInput: socket [^\n]{0,200}timed out after']
    unless_elsewhere: ['Socket Timeout|Wait timeout|wait timeout after', 'exit barrier']
    explanation: A process timed out waiting for a key that a peer should have put in the rendezvous store.
    advice: Check that every node was started and got as far, and read the other nodes' logs for the first error.
    examples:
      match: ['[W socket.cpp:494] [c10d] waitForInput: socket SocketImpl(fd=9, addr=[b]:4410, remote=[a]:29500) timed out after 600000ms']
      no_match: ['[I socket.cpp:946] [c10d] The client socket has connected to [a]:29500']
