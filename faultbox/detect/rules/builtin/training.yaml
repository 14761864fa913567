# What goes wrong in the job's own training: its numbers, its checkpoints, its use of DDP and of the backends.
version: 1
rules:
  - id: not-finite
    kind: nan-loss
    often_caught: true
    patterns:
      - 'Unexpected result (?:tensor\()?-?(?:nan|inf)(?:[^\n]{0,40} on rank (?P<ranks>\d+))?'
      - '(?:Rank (?P<ranks>\d+): )?found (?:NaN|Inf) in local (?:grad norm|forward loss)'
      - '(?:Error|Exception): [^\n]{0,80}?(?i:\b(?:loss|grad\w*)\b[^\n]{0,40}\b(?:nans?|inf|infinite|non-finite)\b|\b(?:nans?|inf|non-finite)\b[^\n]{0,40}(?:loss|grad))'
      - 'FloatingPointError: [^\n]{0,80}(?i:loss|grad)'
      - 'returned nan values in its \d+th output'
      - 'Current loss scale already at minimum'
      - 'Minimum loss scale reached'
      - 'Loss is (?:nan|inf), stopping training'
      - 'for gradients from parameters is non-finite'
    explanation: The loss or a gradient was not finite, and the job stopped for it.
    advice: >-
      If it comes at the same step on every run, look at that batch, the learning rate and fp16's range. If it follows one
      GPU, test that GPU.
    examples:
      match:
        - {log: 'ERROR:megatron.core.rerun_state_machine:Unexpected result nan on rank 5 at iteration #14', ranks: [5]}
        - 'Exception: Current loss scale already at minimum - cannot decrease scale anymore. Exiting run.'
      no_match: ['iteration 7/ 100 | number of nan iterations: 0 |', 'OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536']

  - id: checkpoint-unreadable
    kind: checkpoint-corrupt
    often_caught: true
    patterns:
      - 'PytorchStreamReader failed (?:reading|locating)'
      - 'Error while deserializing header'
      - 'unexpected EOF, expected \d+ more bytes'
      - 'storage has wrong (?:byte )?size'
      - 'Invalid magic number; corrupt file'
      - '(?:Error|Exception): [^\n]{0,80}(?i:checkpoint|safetensors)[^\n]{0,80}(?:corrupt|truncated|incomplete)'
      - 'No such file or directory: [^\n]{0,300}(?:\.distcp|/\.metadata)\b'
    unless: ['constants\.pkl']
    explanation: A checkpoint could not be read. It is cut short, damaged or incomplete.
    advice: &save-atomically >-
      Compare its size with an earlier one, and resume from that. Save to a temporary name and rename, from one rank only.
    examples:
      match: ['RuntimeError: PytorchStreamReader failed reading zip archive: failed finding central directory']
      no_match: ['RuntimeError: [enforce fail at inline_container.cc:778] . PytorchStreamWriter failed writing file data/0']

  - id: checkpoint-unpickling
    kind: checkpoint-corrupt
    confidence: medium
    patterns: ['EOFError(?:: Ran out of input|$)', 'UnpicklingError: (?:invalid load key|pickle data was truncated)', 'OSError: \[Errno 22\] Invalid argument', 'BadZipFile: ']
    after: ['serialization\.py", line \d+, in (?:load|_legacy_load|__init__)']
    explanation: torch.load met a file that is empty, cut short or no checkpoint.
    advice: *save-atomically
    examples:
      match: ["Traceback (most recent call last):\n  File \"torch/serialization.py\", line 9, in _legacy_load\nEOFError: Ran out of input"]
      no_match: ['EOFError: Ran out of input']

  - id: ddp-misuse
    kind: ddp-misuse
    patterns:
      - 'Expected to mark a variable ready only once'
      - 'has been marked as ready twice'
      - 'DistributedDataParallel is not needed when a module doesn.t have any parameter'
      - 'DistributedDataParallel(?:.s input module must be on| device_ids and output_device arguments only work)'
      - 'Modules with uninitialized parameters can.t be used with DistributedDataParallel'
      - 'expect_autograd_hooks_'
    explanation: The model was used in a way that DistributedDataParallel does not allow.
    advice: >-
      For a variable that is ready twice, checkpoint with use_reentrant=False, and use each parameter only inside the
      wrapped forward. Otherwise the quoted line names the rule.
    examples:
      match: ['RuntimeError: Expected to mark a variable ready only once. This error is caused by one of the following reasons']
      no_match: ['Expected to have finished reduction in the prior iteration']

  - id: tensor-on-wrong-device
    kind: user-exception
    patterns:
      - '(?P<exception>\w+Error): (?P<message>No backend type associated with device type \w+)'
      - '(?P<exception>\w+Error): (?P<message>Tensor found on device \S+ but backend constrained to \S+)'
      - '(?P<exception>\w+Error): (?P<message>Tensors must be CUDA and dense)'
    explanation: 'A collective got a tensor that is not on its own GPU: {message}'
    advice: Move the tensor to this rank's device first, or use a Gloo group for tensors on the CPU.
    examples:
      match: ['RuntimeError: No backend type associated with device type cpu']
      no_match: ['RuntimeError: Expected all tensors to be on the same device']

  - id: cuda-after-fork
    kind: user-exception
    patterns: ['(?P<exception>\w+Error): Cannot re-initialize CUDA in forked subprocess']
    explanation: A forked process used CUDA, which its parent had already started.
    advice: Start workers with the `spawn` method, keep CUDA out of a Dataset, or touch no GPU before forking.
    examples:
      match: ['RuntimeError: Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing']
      no_match: ['RuntimeError: CUDA error: initialization error']

  - id: wrong-values
    kind: silent-corruption
    blames: nobody
    patterns: ['(?:# )?Out of bounds values ?: (?P<wrong>[1-9]\d*) FAILED']
    explanation: A test of the collectives got wrong results ({wrong} of its checks), although no call failed.
    advice: >-
      Run the test on each node alone, then in pairs, to find the GPU or the link. Read `dmesg` and `nvidia-smi -q -d ECC`
      there, and do not train on those nodes meanwhile.
    examples:
      match: ['# Out of bounds values : 2 FAILED']
      no_match: ['# Out of bounds values : 0 OK']
