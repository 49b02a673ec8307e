#include "stream.h"

#include <stdlib.h>

#include "capture.h"
#include "device.h"

uint64_t thread_id(void) {
    static uint64_t last;
    static _Thread_local uint64_t id;
    if (!id) id = ++last;
    return id;
}

CUstream stream_create(CUcontext context, unsigned flags, int priority) {
    static uint64_t last_id;
    CUstream stream = handle_create(STREAM, sizeof *stream);
    stream->context = context;
    stream->flags = flags;
    stream->priority = priority;
    stream->id = ++last_id;
    list_append(&context->streams, stream);
    return stream;
}

void stream_destroy(CUstream stream) {
    capture_leave(stream);
    op_assign(&stream->tail, NULL);
    list_remove(&stream->context->streams, stream);
    handle_revoke(stream);
    free(stream);
}

static CUstream per_thread_stream(CUcontext context) {
    foreach (struct CUstream_st, stream, context->streams)
        if (stream->thread == thread_id()) return stream;
    CUstream created = stream_create(context, CU_STREAM_DEFAULT, 0);
    created->thread = thread_id();
    return created;
}

CUresult stream_resolve(CUstream *stream) {
    if (!*stream) *stream = api_per_thread() ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream == CU_STREAM_LEGACY || *stream == CU_STREAM_PER_THREAD) {
        CUcontext context = context_current();
        TRY(context_check(context));
        ANSWER(stream, *stream == CU_STREAM_LEGACY ? context->legacy : per_thread_stream(context));
    }
    REQUIRE(handle_is(*stream, STREAM), INVALID_HANDLE);
    return (*stream)->context->error;
}

bool stream_is_blocking(CUstream stream) {
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

void stream_append(CUstream stream, Work *work, Op *also) {
    CUcontext context = stream->context;
    List after = {0};
    list_append(&after, also);
    list_append(&after, stream->tail);
    if (stream == context->legacy) {
        foreach (struct CUstream_st, other, context->streams)
            if (other != stream && stream_is_blocking(other)) list_append(&after, other->tail);
    } else if (stream_is_blocking(stream)) {
        list_append(&after, context->legacy->tail);
    }
    Op *op = queue_add(context, work, &after);
    op_assign(&stream->tail, op);
    op_assign(&op, NULL);
    list_clear(&after);
    queue_tick();
}

CUresult stream_submit(CUstream stream, Work *work) {
    CUresult result = capture_check(stream);
    if (result == CUDA_SUCCESS && stream->capture) capture_add(stream, work);
    if (result == CUDA_SUCCESS && !stream->capture) stream_append(stream, work, NULL);
    work_drop(work);
    return result;
}

// What must finish for the stream to count as idle: for the legacy one, the blocking streams too.
static Op *last_of(CUstream stream) {
    if (stream != stream->context->legacy) return stream->tail;
    foreach (struct CUstream_st, other, stream->context->streams) {
        if (other == stream || !stream_is_blocking(other)) continue;
        if (!other->tail || other->tail->done) continue;
        stream_append(stream, NULL, NULL);
        break;
    }
    return stream->tail;
}

CUresult stream_synchronize(CUstream stream) {
    TRY(capture_forbid_on(stream));
    queue_wait(last_of(stream));
    return stream->context->error;
}

API(cuStreamCreateWithPriority, 5050, IN_CONTEXT, (CUstream *, stream), (unsigned, flags),
    (int, priority)) {
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    if (priority > 0) priority = 0;
    if (priority < GREATEST_PRIORITY) priority = GREATEST_PRIORITY;
    ANSWER(stream, stream_create(context_current(), flags, priority));
}

API(cuStreamCreate, 2000, IN_CONTEXT, (CUstream *, stream), (unsigned, flags)) {
    return do_cuStreamCreateWithPriority(stream, flags, 0);
}

API(cuStreamDestroy_v2, 4000, AFTER_INIT, (CUstream, stream)) {
    REQUIRE(handle_is(stream, STREAM), INVALID_HANDLE);
    // Later work in the legacy stream must still wait for what this one leaves behind.
    if (stream_is_blocking(stream)) last_of(stream->context->legacy);
    stream_destroy(stream);
    return CUDA_SUCCESS;
}

API_PTSZ(cuStreamSynchronize, 2000, (CUstream, stream)) {
    TRY(stream_resolve(&stream));
    TRY(capture_forbid_unsafe_call());
    return stream_synchronize(stream);
}

API_PTSZ(cuStreamQuery, 2000, (CUstream, stream)) {
    TRY(stream_resolve(&stream));
    TRY(capture_forbid_on(stream));
    TRY(capture_forbid_unsafe_call());
    REQUIRE(queue_poll(last_of(stream)), NOT_READY);
    return stream->context->error;
}

API_PTSZ(cuStreamGetFlags, 5050, (CUstream, stream), (unsigned *, flags)) {
    TRY(stream_resolve(&stream));
    ANSWER(flags, stream->flags);
}

API_PTSZ(cuStreamGetPriority, 5050, (CUstream, stream), (int *, priority)) {
    TRY(stream_resolve(&stream));
    ANSWER(priority, stream->priority);
}

API_PTSZ(cuStreamGetId, 12000, (CUstream, stream), (unsigned long long *, id)) {
    TRY(stream_resolve(&stream));
    ANSWER(id, stream->id);
}

API_PTSZ(cuStreamGetDevice, 12080, (CUstream, stream), (CUdevice *, device)) {
    TRY(stream_resolve(&stream));
    ANSWER(device, stream->context->device);
}

API_PTSZ(cuStreamGetCtx, 9020, (CUstream, stream), (CUcontext *, context)) {
    TRY(stream_resolve(&stream));
    ANSWER(context, stream->context);
}

API_PTSZ(cuStreamGetCtx_v2, 12050, (CUstream, stream), (CUcontext *, context),
         (CUgreenCtx *, green)) {
    if (green) *green = NULL;
    return do_cuStreamGetCtx(stream, context);
}
