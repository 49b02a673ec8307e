// What the files behind timeline.h share.
#pragma once

#include "base/lock.h"
#include "base/table.h"
#include "memory/timeline.h"

// Never freed: blocks and clocks point at it. The driver reuses handles, which bounds their number.
struct Timeline {
    struct TimelineKey {
        Context *context; // only for the default streams, whose handles are the same everywhere
        CUstream stream;
        pthread_t thread; // only for the per-thread stream
    } key;
    Context *context;
    uint64_t last;
    _Atomic uint64_t last_fill, finished; // written with the guard held
    unsigned filler_number;
    Clock clock;
    _Atomic uint64_t sealed, graph_fill;
    struct Seal *seals; // oldest first
    size_t seal_count;
    Timeline *next_filler, *next_legacy_filler;
    UT_hash_handle hh;
};

extern Lock timeline_guard;
// The streams that have had a fill, and the legacy ones among them.
extern _Atomic(Timeline *) timeline_fillers, timeline_legacy_fillers;

// A null context is the current one.
struct TimelineKey timeline_key(Context *context, CUstream stream);
// Whether the stream is not known to come after a fill. A mark of 0 means the filler's last.
bool timeline_lags(struct TimelineKey key, const Timeline *filler, uint64_t mark);
// Forgets what the stream comes after. Returns its context if it has an unfinished fill.
Context *timeline_stream_ends(CUstream stream);
// Needs the guard. For a timeline whose events went with their context.
void timeline_forget_seals(Timeline *timeline);
