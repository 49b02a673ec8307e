// What each stream is known to come after, learnt from the job's own events and waits. The shim
// marks its fills and the job's copies on a stream, and can then tell without asking the driver
// whether they are finished, or ordered before another stream's next operation.
#pragma once

#include <stdint.h>

#include "base/context.h"

typedef struct Timeline Timeline;

// Marks that a point in a stream comes after. Entries that do not fit are dropped, which is safe.
typedef struct {
    int count;
    struct {
        Timeline *timeline;
        uint64_t mark;
    } after[8];
} Clock;

// Marks what has just been put on the stream. A fill is a mark that other streams must wait for.
uint64_t timeline_mark(Context *context, CUstream stream, bool is_fill, Timeline **timeline);
bool timeline_is_finished(const Timeline *timeline, uint64_t mark);
// Null if the stream has had no fill. Takes no lock. The context may be null.
Timeline *timeline_filler_of(Context *context, CUstream stream);
// Streams are numbered from 1 as they get their first fill. Null has the number 0.
unsigned timeline_filler_number(const Timeline *timeline);

// Take a clock before the job's call, and use it once that call has succeeded.
Clock timeline_stream_clock(CUstream stream);
Clock timeline_event_clock(CUevent event);
uint64_t timeline_now(void);
void timeline_record(CUevent event, const Clock *clock);
void timeline_wait(CUstream stream, const Clock *clock);
void timeline_finish(const Clock *clock);
void timeline_finish_context(const Context *context, uint64_t now);
// Call before the stream is destroyed. True if it must not be yet, since others may have to wait
// for a fill on it; a later call will then destroy it.
bool timeline_keeps_stream(CUstream stream);

// Call before the stream is given work that may wait for another. Whoever then waits for a fill so
// far does not wait for that work too. The context may be null.
void timeline_seal(Context *context, CUstream stream);

// Whether any stream but `own` has a fill that is not known to be finished. Takes no lock.
bool timeline_others_are_filling(const Timeline *own);
// Whether any other stream has a fill that `stream` is not known to come after.
bool timeline_is_behind(CUstream stream);
// Makes `stream` wait for one fill, or with a null timeline for all, unless it already does.
void timeline_catch_up(CUstream stream, Timeline *timeline, uint64_t mark);
// An executable graph has been given addresses. The second waits for the fills before that.
void timeline_graph_changed(void);
void timeline_catch_up_for_graphs(CUstream stream);
