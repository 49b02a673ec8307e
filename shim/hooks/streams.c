// The job's events and waits, from which the shim learns what has finished.
#include "frameworks/autotuners.h"
#include "frameworks/frameworks.h"
#include "hooks/hook.h"
#include "memory/timeline.h"
#include "memory/watch.h"
#include "order/scratch.h"

static CUresult finished(const Clock *clock, CUresult result) {
    if (result != CUDA_SUCCESS) return result;
    timeline_finish(clock);
    watch_progress();
    return result;
}

STREAM_HOOK(cuStreamSynchronize, _ptsz, "cuStreamSynchronize", 2000, (CUstream, stream)) {
    Clock clock = timeline_stream_clock(call_stream(call, stream));
    return finished(&clock, real(stream));
}

STREAM_HOOK(cuStreamQuery, _ptsz, "cuStreamQuery", 2000, (CUstream, stream)) {
    Clock clock = timeline_stream_clock(call_stream(call, stream));
    return finished(&clock, real(stream));
}

DRIVER_HOOK(cuEventSynchronize, "cuEventSynchronize", 2000, (CUevent, event)) {
    Clock clock = timeline_event_clock(event);
    return finished(&clock, real(event));
}

DRIVER_HOOK(cuEventQuery, "cuEventQuery", 2000, (CUevent, event)) {
    Clock clock = timeline_event_clock(event);
    return finished(&clock, real(event));
}

// Under capture an event orders only the graph's own nodes.
static Clock clock_to_record(CUstream stream) {
    return driver_load() && !context_is_capturing(stream) ? timeline_stream_clock(stream)
                                                          : (Clock){0};
}

static CUresult recorded(CUevent event, const Clock *clock, CUresult result) {
    if (result == CUDA_SUCCESS) timeline_record(event, clock);
    return result;
}

STREAM_HOOK(cuEventRecord, _ptsz, "cuEventRecord", 2000, (CUevent, event), (CUstream, stream)) {
    Clock clock = clock_to_record(call_stream(call, stream));
    return recorded(event, &clock, real(event, stream));
}

STREAM_HOOK(cuEventRecordWithFlags, _ptsz, "cuEventRecordWithFlags", 11010, (CUevent, event),
            (CUstream, stream), (unsigned, flags)) {
    Clock clock = clock_to_record(call_stream(call, stream));
    return recorded(event, &clock, real(event, stream, flags));
}

STREAM_HOOK(cuStreamWaitEvent, _ptsz, "cuStreamWaitEvent", 3020, (CUstream, stream),
            (CUevent, event), (unsigned, flags)) {
    Clock clock = timeline_event_clock(event);
    timeline_seal(NULL, call_stream(call, stream));
    CUresult result = real(stream, event, flags);
    if (result == CUDA_SUCCESS && clock.count && !context_is_capturing(call_stream(call, stream)))
        timeline_wait(call_stream(call, stream), &clock);
    return result;
}

// Other ways to make a stream wait.
#define WAITING_HOOK(name, lookup_name, since, ...)                                                \
    STREAM_HOOK(name, _ptsz, lookup_name, since, (CUstream, stream), __VA_ARGS__) {                \
        timeline_seal(NULL, call_stream(call, stream));                                            \
        return real(stream, HOOK_MAP(HOOK_ARGUMENT, __VA_ARGS__));                                 \
    }
#define VALUE(type) (CUdeviceptr, address), (type, value), (unsigned, flags)

WAITING_HOOK(cuStreamWaitValue32_v2, "cuStreamWaitValue32", 11070, VALUE(cuuint32_t))
WAITING_HOOK(cuStreamWaitValue64_v2, "cuStreamWaitValue64", 11070, VALUE(cuuint64_t))
WAITING_HOOK(cuStreamBatchMemOp_v2, "cuStreamBatchMemOp", 11070, (unsigned, count),
             (CUstreamBatchMemOpParams *, operations), (unsigned, flags))
WAITING_HOOK(cuLaunchHostFunc, "cuLaunchHostFunc", 10000, (CUhostFn, function), (void *, argument))
WAITING_HOOK(cuLaunchHostFunc_v2, "cuLaunchHostFunc", 13010, (CUhostFn, function),
             (void *, argument), (unsigned, mode))
WAITING_HOOK(cuStreamAddCallback, "cuStreamAddCallback", 5000, (CUstreamCallback, function),
             (void *, argument), (unsigned, flags))

DRIVER_HOOK(cuEventDestroy_v2, "cuEventDestroy", 4000, (CUevent, event)) {
    timeline_record(event, &(Clock){0});
    return real(event);
}

DRIVER_HOOK(cuStreamDestroy_v2, "cuStreamDestroy", 4000, (CUstream, stream)) {
    scratch_forget_stream(stream);
    return timeline_keeps_stream(stream) ? CUDA_SUCCESS : real(stream);
}

DRIVER_HOOK(cuEventElapsedTime, "cuEventElapsedTime", 2000, (float *, milliseconds),
            (CUevent, start), (CUevent, end)) {
    frameworks_timed(call.caller);
    return autotuners_pin(real(milliseconds, start, end), milliseconds);
}

DRIVER_HOOK(cuEventElapsedTime_v2, "cuEventElapsedTime", 12080, (float *, milliseconds),
            (CUevent, start), (CUevent, end)) {
    frameworks_timed(call.caller);
    return autotuners_pin(real(milliseconds, start, end), milliseconds);
}
