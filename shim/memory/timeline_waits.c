// Making a stream wait for another stream's fill.
#include "memory/timeline_data.h"

enum { SEALS_UNASKED = 32 };

// An event that follows a stream's fills up to a mark.
typedef struct Seal {
    CUevent event;
    uint64_t mark;
    struct Seal *prev, *next;
} Seal;

void timeline_forget_seals(Timeline *timeline) {
    for (Seal *seal = timeline->seals, *next; seal; seal = next) {
        next = seal->next;
        free(seal);
    }
    timeline->seals = NULL;
    timeline->seal_count = 0;
}

// The oldest seal, taken off the list if its work is known to be done; else a copy in `oldest`.
static Seal *take_finished_seal(Timeline *filler, Seal *oldest) {
    LOCKED(&timeline_guard);
    Seal *seal = filler->seals;
    if (seal && filler->seal_count >= SEALS_UNASKED) *oldest = *seal;
    if (!seal || seal->mark > filler->finished) return NULL;
    DL_DELETE(filler->seals, seal);
    filler->seal_count--;
    return seal;
}

static Seal *spare_seal(Timeline *filler) {
    Seal oldest = {0}, *seal = take_finished_seal(filler, &oldest);
    if (!seal && oldest.event) {
        CUstreamCaptureMode mode = driver_relax_capture_mode();
        if (driver.cuEventQuery(oldest.event) == CUDA_SUCCESS)
            timeline_finish(&(Clock){1, {{filler, oldest.mark}}});
        driver_restore_capture_mode(mode);
        seal = take_finished_seal(filler, &oldest);
    }
    if (seal) return seal;
    CUevent event;
    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) return NULL;
    seal = table_allocate(sizeof *seal);
    seal->event = event;
    return seal;
}

static Context *context_of(const Timeline *filler) {
    LOCKED(&timeline_guard);
    return filler->context;
}

static void add_seal(Timeline *filler) {
    if (context_is_capturing(filler->key.stream)) return;
    uint64_t mark = filler->last_fill;
    bool entered = context_enter(context_of(filler));
    Seal *seal = spare_seal(filler);
    bool recorded = seal && driver.cuEventRecord(seal->event, filler->key.stream) == CUDA_SUCCESS;
    context_leave(entered);
    if (!seal) return;
    LOCKED(&timeline_guard);
    seal->mark = recorded ? mark : 0;
    DL_APPEND(filler->seals, seal);
    filler->seal_count++;
    if (seal->mark > filler->sealed) filler->sealed = mark;
}

static bool needs_seal(const Timeline *filler) {
    uint64_t fill = filler->last_fill;
    return fill > filler->sealed && fill > filler->finished;
}

static void seal_if_in_context(Timeline *filler, Context *context) {
    if (needs_seal(filler) && context_of(filler) == (context ? context : context_current()))
        add_seal(filler);
}

// The legacy stream and the others of its context hold each other up.
void timeline_seal(Context *context, CUstream stream) {
    if (stream == CU_STREAM_LEGACY) {
        for (Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
            seal_if_in_context(filler, context);
        return;
    }
    Timeline *own = timeline_filler_of(context, stream);
    if (own && needs_seal(own)) add_seal(own);
    for (Timeline *filler = timeline_legacy_fillers; filler; filler = filler->next_legacy_filler)
        seal_if_in_context(filler, context);
}

static Seal first_seal_from(const Timeline *filler, uint64_t mark) {
    LOCKED(&timeline_guard);
    for (const Seal *seal = filler->seals; seal; seal = seal->next)
        if (seal->mark >= mark) return *seal;
    return (Seal){0};
}

// Where nothing that may wait has followed the fill, the event is recorded only now.
static void wait_for(CUstream stream, Timeline *filler, uint64_t mark) {
    if (filler->sealed < mark) add_seal(filler);
    Seal seal = first_seal_from(filler, mark);
    if (seal.event && filler->finished < mark &&
        driver.cuStreamWaitEvent(stream, seal.event, 0) == CUDA_SUCCESS)
        timeline_wait(stream, &(Clock){1, {{filler, seal.mark}}});
}

void timeline_catch_up(CUstream stream, Timeline *timeline, uint64_t mark) {
    struct TimelineKey key = timeline_key(NULL, stream);
    for (Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
        if ((!timeline || filler == timeline) && timeline_lags(key, filler, mark))
            wait_for(stream, filler, mark ? mark : filler->last_fill);
}

void timeline_graph_changed(void) {
    for (Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
        filler->graph_fill = filler->last_fill;
}

void timeline_catch_up_for_graphs(CUstream stream) {
    for (Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
        if (filler->graph_fill) timeline_catch_up(stream, filler, filler->graph_fill);
}
