// An event is a mark in a stream, or a point in a capture. The watchdog polls one to learn whether a collective has
// finished.
#pragma once

#include "stream.h"

Mark event_mark(cudaEvent_t event);

// It then takes one more cudaEventDestroy to free it.
void event_retain(cudaEvent_t event);
