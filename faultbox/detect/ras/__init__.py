"""Read the status reports of NCCL's RAS service, as `ncclras` prints them from NCCL 2.24 on."""
