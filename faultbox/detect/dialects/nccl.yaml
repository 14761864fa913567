tags: ['(?<![\w.-])(?P<host>[A-Za-z0-9][\w.-]{0,63}):(?P<pid>\d{1,9}):\d+ \[(?P<device>\d{1,3})\] ']
says:
  joins: ['comm \w+ rank (?P<member>\d{1,9}) nranks (?P<size>\d{1,9}) cudaDev (?P<device>\d{1,9})']
  lives: ['- Init COMPLETE|Connected all (?:rings|trees)|NCCL INFO Channel \d|Avg bus bandwidth']
  has_joined: ['- Init COMPLETE']
  relays: ['\bnccl\w+Error', 'NCCL error[^\n]*(?:unhandled system|internal) error', 'DistBackendError: NCCL operation failed']
  says_done: ['Avg bus bandwidth'] # A test that often runs before the job.
