prefixes:
  - '\[rank(?P<rank>\d{1,9})\]:'
  - 'rank(?P<rank>\d{1,9}):(?=\s|$)' # The same, rendered as Markdown
  - '[IWEF](?P<time>\d{4} [\d:.]+) \d+ [\w./-]+\.py:\d+\](?: \[[\d/_!]+\])?'
  - '[IWEF]\d{4} [\w./-]+\.py:\d+\]'
tags:
  - '\[(?:rank |RANK )(?P<rank>\d{1,9})\]'
  - '\[(?:PG (?:ID 0 PG )?(?:GUID )?0\S* )?Rank (?P<member>\d{1,9})\] '
  - '\[TC\]\[rank=(?P<member>\d{1,9})\]\[name=0\] '
says:
  joins:
    - 'Rank \d+ is connected to (?P<peers>\d{1,7}) peer ranks'
    - 'store_based_barrier_key:1 with (?P<world>\d{1,7}) nodes'
  lives:
    - 'is connected to \d+ peer ranks|Completed store-based barrier|client socket has connected to'
  relays:
    - 'Caught \w+ in (?:DataLoader worker|replica|pin memory)|exited unexpectedly'
  epilogue:
    - 'destroy_process_group\(\) was not called'
