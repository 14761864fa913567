// The books of the GPUs' memory, for the other ways to allocate it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Returns whether the GPU had that much free.
bool memory_take(int device, size_t bytes);
void memory_give_back(int device, size_t bytes);

// Addresses that belong to the selected GPU, but take none of its memory by themselves.
void memory_add_range(void *start, size_t bytes);
void memory_remove_range(void *start);
