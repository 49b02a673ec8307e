#include "host_call.h"

#include <stdlib.h>

#include "background.h"
#include "capture.h"

typedef struct {
    Work work;
    CUhostFn function;
    void *argument;
} HostCall;

static bool run_host_call(Op *op) {
    HostCall *call = (HostCall *)op->work;
    if (!queue_exiting()) api_call_back(call->function, call->argument);
    background_host_call_ran();
    return true;
}

static void submit_host_call(Work *work) {
    (void)work;
    background_host_call_queued();
}

Work *host_work(CUhostFn function, void *argument) {
    static const WorkType TYPE = {
        .node_type = CU_GRAPH_NODE_TYPE_HOST, .step = run_host_call, .submitted = submit_host_call};
    HostCall *call = work_create(&TYPE, sizeof *call);
    call->function = function;
    call->argument = argument;
    return &call->work;
}

API_PTSZ(cuLaunchHostFunc, 10000, (CUstream, stream), (CUhostFn, function), (void *, argument)) {
    TRY(stream_resolve(&stream));
    REQUIRE(function, INVALID_VALUE);
    return stream_submit(stream, host_work(function, argument));
}

typedef struct {
    CUstreamCallback function;
    CUstream stream;
    void *argument;
} Callback;

static void run_callback(void *data) {
    Callback *callback = data;
    callback->function(callback->stream, CUDA_SUCCESS, callback->argument);
    free(callback);
}

API_PTSZ(cuStreamAddCallback, 5000, (CUstream, stream), (CUstreamCallback, function),
         (void *, argument), (unsigned, flags)) {
    Callback callback = {function, stream, argument};
    TRY(stream_resolve(&stream));
    REQUIRE(function && flags == 0, INVALID_VALUE);
    TRY(capture_forbid_on(stream));
    return stream_submit(stream, host_work(run_callback, duplicate(&callback, sizeof callback)));
}
