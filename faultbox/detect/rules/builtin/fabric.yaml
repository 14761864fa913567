# InfiniBand, RoCE and EFA as they start, and the links between GPUs.
version: 1
rules:
  - id: net-plugin-failed
    kind: fabric-setup
    patterns:
      - 'Failed to initialize any NET plugin'
      - 'Error: network (?P<network>\w+) not found'
    explanation: NCCL could not start the network that it was told to use ({network|see NCCL_NET}).
    advice: >-
      Check NCCL_NET and NCCL_NET_PLUGIN, and that the plugin's library and the devices in /dev/infiniband are there
      inside the job. NCCL_DEBUG=INFO shows why each network was passed over.
    examples:
      match:
        - 'a:9:9 [0] plugin/net.cc:349 NCCL WARN Failed to initialize any NET plugin'
        - {log: 'a:9:9 [0] net.cc:579 NCCL WARN Error: network IB not found.', facts: {network: IB}}
      no_match: ['a:9:9 [0] NCCL INFO NET/Plugin: No plugin found (libnccl-net.so)']

  - id: rdma-setup-failed
    kind: fabric-setup
    confidence: medium
    blames: node
    patterns:
      - 'Call to ibv_(?:modify_qp|query_\w+|open_device|get_device_list|set_ece) failed'
      - 'NET/IB ?: [^\n]{0,80}incompatible devices'
      - 'NET/IB ?: [^\n]{0,80}(?:link type|Remote \w+ device is incompatible)'
      - '(?:read|open) failed in ncclIbRoceGetVersionNum'
      - 'Detected mixed local Net device counts[^\n]{0,200}(?:to ignore|IGNORE)'
      - 'nvshmem[^\n]{0,120}(?:init failed for transport|Unable to initialize any transports|building transport map failed)'
    unless: ['NCCL INFO', 'retrying']
    explanation: RDMA could not be set up. The ports are on different fabrics, the GID index is wrong, or a device is unusable.
    advice: Compare `ibv_devinfo` and `show_gids` across nodes, then set NCCL_IB_HCA and NCCL_IB_GID_INDEX.
    examples:
      match: ['a:9:9 [0] misc/ibvwrap.cc:267 NCCL WARN Call to ibv_modify_qp failed with error Network is unreachable']
      no_match: ['a:9:9 [0] NCCL INFO Call to ibv_modify_qp failed with 110 Connection timed out, retrying 1/34']

  - id: rdma-registration-failed
    kind: fabric-setup
    confidence: medium
    blames: node
    patterns:
      - 'Call to (?P<call>ibv_(?:reg_\w+|create_\w+|alloc_pd)) failed with error (?:Bad address|Invalid argument|Operation not|No such|Input/output|Protocol not)'
      - 'NET/OFI Unable to register memory[^\n]{0,100}(?:Bad address|Invalid argument|Operation not)'
    unless: ['NCCL INFO']
    explanation: The RDMA driver refused {call|to register memory}, and not for want of memory.
    advice: Check that nvidia-peermem is loaded, or that DMA-BUF works. NCCL_NET_GDR_LEVEL=0 tests without GPUDirect.
    examples:
      match: ['a:9:9 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed with error Bad address']
      no_match: ['a:9:9 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory']

  - id: fabric-unavailable
    kind: fabric-setup
    severity: hint
    blames: node
    patterns:
      - 'NET/OFI (?:aws-ofi-nccl initialization failed|Failed to initialize|Couldn.t (?:open|find|enable)|Unable to find a protocol|No eligible providers|Only EFA provider is supported)'
      - 'NCCL WARN NET/IB ?: Unable to (?:open|query) (?:device|port)'
    explanation: A fast network could not start. Unless NCCL_NET forbids it, NCCL then goes on over TCP, many times slower.
    advice: Run `fi_info -p efa` or `ibv_devinfo` inside the job. Set NCCL_NET to the network that you need, so that this is an error.
    examples:
      match: ['a:9:9 [0] nccl_net_ofi_init:1415 NCCL WARN NET/OFI aws-ofi-nccl initialization failed']
      no_match: ['a:9:9 [0] NCCL INFO NET/OFI Selected Provider is efa (found 4 nics)']

  - id: efa-fell-back-to-tcp
    kind: fabric-setup
    severity: noise
    blames: node
    patterns:
      - 'NET/OFI Selected [Pp]rovider is (?:tcp|sockets)'
      - 'NET/OFI [\s\S]{0,1000}Using network Socket'
    explanation: The EFA plugin is there, but NCCL's traffic goes over TCP, many times slower.
    advice: Run `fi_info -p efa` inside the job. With FI_PROVIDER=efa and NCCL_NET set to the plugin's name, this is an error.
    examples:
      match: ['a:9:9 [0] NCCL INFO NET/OFI Selected Provider is tcp (found 1 nics)']
      no_match: ['a:9:9 [0] NCCL INFO NET/OFI Selected Provider is efa (found 4 nics)']

  - id: efa-transfer-failed
    kind: network-failure
    confidence: medium
    blames: nobody
    patterns:
      - '_handle_error\(\):\d+<warn> err: \d+, message: [^\n]{0,300}?(?:Peer host id: (?P<peer>[\w-]+)|$)'
      - 'Libfabric EFA provider has encountered an internal error'
    explanation: libfabric could not deliver a message to {peer|a peer} over EFA.
    advice: >-
      If that peer's log shows no earlier failure, check its instance's health and its EFA counters. If nothing ever got
      through, the security group must allow all traffic to and from itself.
    examples:
      match: ['libfabric:9:1::efa:cq:efa_rdm_txe_handle_error():737<warn> err: 5, message: Unresponsive receiver']
      no_match: ['libfabric:9:1::efa:core:efa_hmem_info_init():210<warn> Failed to register CUDA buffer']

  - id: gpu-peer-access
    kind: gpu-topology
    blames: node
    often_caught: true
    patterns:
      - 'peer access is not supported between these two devices'
      - 'failed to peer with device'
      - 'peer mapping resources exhausted'
      - 'P2P is disabled between NVLINK connected GPUs[^\n]{0,200}probably due to a hardware issue'
    unless: ['NCCL INFO']
    explanation: Two GPUs of this node cannot reach each other's memory.
    advice: Compare `nvidia-smi topo -p2p r` with what the node should have. NCCL_P2P_DISABLE=1 goes round it, at a cost in speed.
    examples:
      match: ["a:9:9 [0] transport/p2p.cc:290 NCCL WARN Cuda failure 217 'peer access is not supported between these two devices'"]
      no_match: ['a:9:9 [0] NCCL INFO P2P is disabled between connected GPUs 1 and 0.']

  - id: gpu-ipc-failed
    kind: gpu-topology
    blames: node
    patterns: ['NCCL WARN (?P<call>(?:hip|cuda)Ipc(?:Get|Open)MemHandle) failed']
    explanation: The ranks of this node cannot share GPU memory with each other ({call} failed).
    advice: >-
      On ROCm, HSA_ENABLE_IPC_MODE_LEGACY must fit the driver, and some images set it: try 0, or unset it. In containers,
      ranks must share their IPC and PID namespaces. NCCL_P2P_DISABLE=1 goes round it, at a cost in speed.
    examples:
      match: ['a:9:9 [0] transport/p2p.cc:256 NCCL WARN hipIpcGetMemHandle failed : invalid argument']
      no_match: ['a:9:9 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/IPC']

  - id: nvlink-setup-failed
    kind: gpu-topology
    blames: node
    patterns:
      - 'Failed to bind NVLink SHARP'
      - 'transport/nvls\.cc:\d+ (?:\(\w+\) )?NCCL WARN Cuda failure'
      - 'MNNVL [^\n]{0,60}is available but not (?:working|supported)'
    unless: ['out of memory', 'NCCL INFO']
    explanation: NVLink SHARP or multi-node NVLink could not be set up.
    advice: Check nvidia-fabricmanager, and nvidia-imex between nodes. NCCL_NVLS_ENABLE=0 or NCCL_MNNVL_ENABLE=0 goes round it.
    examples:
      match: ['a:9:9 [0] transport/nvls.cc:376 NCCL WARN Failed to bind NVLink SHARP (NVLS) Multicast memory of size 2097152']
      no_match: ['a:9:9 [0] NCCL INFO NVLS multicast support is not available on dev 0']

  - id: topology-unreadable
    kind: gpu-topology
    confidence: medium
    blames: node
    patterns:
      - 'Could not find real path of /sys'
      - 'Failed to find reverse path from'
      - 'nvmlDevice\w+\(\d*\) failed'
      - '(?:Attribute \w+ of node \w+ not found|XML Parse ?(?:error)? ?:|XML parser is limited to|Could not open XML topology file)'
      - 'graph/(?:topo|paths|xml|search)\.(?:cc|h):\d+ (?:\(\w+\) )?NCCL WARN '
      - 'Could not find (?:NET with id|any local path from gpu|a path for pattern)'
    unless: ['NCCL INFO', 'falling back']
    explanation: NCCL could not work out how this node's GPUs and NICs are connected.
    advice: >-
      Check that `nvidia-smi topo -m` works inside the job, that /sys is mounted there, and that NCCL_TOPO_FILE, if set,
      describes this machine.
    examples:
      match: ['a:9:9 [0] os/linux.cc:637 NCCL WARN Could not find real path of /sys/class/pci_bus/0000:3b']
      no_match: ['a:9:9 [0] NCCL INFO Could not find a path for pattern 1, falling back to simple order']
