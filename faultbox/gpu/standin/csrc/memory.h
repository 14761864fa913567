// The books of the GPUs' addresses, for the other ways to allocate them.
#pragma once

#include <stddef.h>

// Addresses that belong to the selected GPU, but take none of its memory by themselves.
void memory_add_range(void *start, size_t bytes);
void memory_remove_range(void *start);
