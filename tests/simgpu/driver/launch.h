// Kernel launches: their checks, their run in the interpreter, and the record of their cost.
#pragma once

#include "queue.h"

// Copies the arguments. `context` is where the kernel is to run.
CUresult launch_work(const CUDA_KERNEL_NODE_PARAMS *params, CUcontext context, bool cooperative,
                     Work **work);
// The parameters stay valid as long as the work does.
CUDA_KERNEL_NODE_PARAMS launch_params(const Work *work);
bool launch_is_cooperative(const Work *work);
// Only a cluster of one block is simulated.
CUresult launch_check_cluster(const CUlaunchAttributeValue *value);
