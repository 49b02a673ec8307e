// The application's functions, run in a stream's order or as a graph's nodes.
#pragma once

#include "queue.h"

Work *host_work(CUhostFn function, void *argument);
