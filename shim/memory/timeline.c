// Marks and clocks: what each stream is known to come after.
#include "memory/timeline_data.h"

typedef struct {
    CUevent event;
    Clock clock;
    UT_hash_handle hh;
} Event;

Lock timeline_guard = LOCK_INIT;
static Timeline *timelines;
_Atomic(Timeline *) timeline_fillers, timeline_legacy_fillers;
static Event *events;
static _Atomic uint64_t marks;

struct TimelineKey timeline_key(Context *context, CUstream stream) {
    bool is_default = stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
    if (is_default && !context) context = context_current();
    return (struct TimelineKey){is_default ? context : NULL, stream,
                                stream == CU_STREAM_PER_THREAD ? pthread_self() : 0};
}

static bool same_key(const struct TimelineKey *a, const struct TimelineKey *b) {
    return a->stream == b->stream && a->context == b->context && a->thread == b->thread;
}

static Timeline *find(struct TimelineKey key, bool create) {
    static THREAD_LOCAL Timeline *timeline; // a thread mostly stays on one stream
    if (timeline && same_key(&timeline->key, &key)) return timeline;
    if (create) return timeline = TABLE_OBTAIN(timelines, key, key);
    HASH_FIND(hh, timelines, &key, sizeof key, timeline);
    return timeline;
}

static uint64_t known(const Clock *clock, const Timeline *timeline) {
    uint64_t mark = timeline->finished;
    for (int i = 0; clock && i < clock->count; i++)
        if (clock->after[i].timeline == timeline && clock->after[i].mark > mark)
            mark = clock->after[i].mark;
    return mark;
}

static void advance(Clock *clock, Timeline *timeline, uint64_t mark) {
    if (mark <= known(clock, timeline)) return;
    int slot = 0;
    while (slot < clock->count && clock->after[slot].timeline != timeline) slot++;
    if (slot == sizeof clock->after / sizeof *clock->after) { // full: the oldest mark gives way
        slot = 0;
        for (int i = 1; i < clock->count; i++)
            if (clock->after[i].mark < clock->after[slot].mark) slot = i;
    }
    if (slot == clock->count) clock->count++;
    clock->after[slot].timeline = timeline;
    clock->after[slot].mark = mark;
}

static void add_filler(Timeline *timeline) {
    if (timeline->key.stream == CU_STREAM_LEGACY) {
        timeline->next_legacy_filler = timeline_legacy_fillers;
        timeline_legacy_fillers = timeline;
    }
    timeline->next_filler = timeline_fillers;
    timeline->filler_number = timeline_fillers ? timeline_fillers->filler_number + 1 : 1;
    timeline_fillers = timeline;
}

// The list only grows at its head, so a thread's last answer holds while that stays the same.
static THREAD_LOCAL struct LastFiller {
    const Context *context;
    CUstream stream;
    Timeline *head, *found;
} last_filler;

__attribute__((noinline)) static Timeline *find_filler(Context *context, CUstream stream) {
    struct TimelineKey key = timeline_key(context, stream);
    Timeline *head = timeline_fillers, *filler = head;
    while (filler && !same_key(&filler->key, &key)) filler = filler->next_filler;
    if (context) last_filler = (struct LastFiller){context, stream, head, filler};
    return filler;
}

Timeline *timeline_filler_of(Context *context, CUstream stream) {
    if (!timeline_fillers) return NULL;
    bool asked = last_filler.head == timeline_fillers && last_filler.stream == stream &&
                 last_filler.context == context;
    return asked ? last_filler.found : find_filler(context, stream);
}

uint64_t timeline_mark(Context *context, CUstream stream, bool is_fill, Timeline **marked) {
    struct TimelineKey key = timeline_key(context, stream);
    LOCKED(&timeline_guard);
    Timeline *timeline = *marked = find(key, true);
    if (timeline->context != context) timeline_forget_seals(timeline);
    timeline->context = context;
    timeline->last = marks + 1;
    atomic_store_explicit(&marks, timeline->last, memory_order_release);
    if (is_fill && !timeline->last_fill) add_filler(timeline);
    if (is_fill) atomic_store_explicit(&timeline->last_fill, timeline->last, memory_order_release);
    return timeline->last;
}

bool timeline_is_finished(const Timeline *timeline, uint64_t mark) {
    return timeline->finished >= mark;
}

unsigned timeline_filler_number(const Timeline *timeline) {
    return timeline ? timeline->filler_number : 0;
}

uint64_t timeline_now(void) {
    return marks;
}

Clock timeline_stream_clock(CUstream stream) {
    if (!marks) return (Clock){0};
    struct TimelineKey key = timeline_key(NULL, stream);
    LOCKED(&timeline_guard);
    Timeline *timeline = find(key, false);
    if (!timeline) return (Clock){0};
    Clock clock = timeline->clock;
    advance(&clock, timeline, timeline->last);
    return clock;
}

Clock timeline_event_clock(CUevent event) {
    LOCKED(&timeline_guard);
    const Event *found;
    HASH_FIND_PTR(events, &event, found);
    return found ? found->clock : (Clock){0};
}

void timeline_record(CUevent event, const Clock *clock) {
    LOCKED(&timeline_guard);
    if (clock->count) {
        TABLE_OBTAIN(events, event, event)->clock = *clock;
        return;
    }
    Event *found;
    HASH_FIND_PTR(events, &event, found);
    if (found) HASH_DEL(events, found);
    free(found);
}

void timeline_wait(CUstream stream, const Clock *clock) {
    if (clock->count == 0) return;
    struct TimelineKey key = timeline_key(NULL, stream);
    LOCKED(&timeline_guard);
    Timeline *waiter = find(key, true);
    for (int i = 0; i < clock->count; i++)
        advance(&waiter->clock, clock->after[i].timeline, clock->after[i].mark);
}

void timeline_finish(const Clock *clock) {
    LOCKED(&timeline_guard);
    for (int i = 0; i < clock->count; i++)
        clock->after[i].timeline->finished = known(clock, clock->after[i].timeline);
}

void timeline_finish_context(const Context *context, uint64_t now) {
    LOCKED(&timeline_guard);
    for (Timeline *timeline = timelines; timeline; timeline = timeline->hh.next)
        if (timeline->context == context && timeline->finished < now) timeline->finished = now;
}

Context *timeline_stream_ends(CUstream stream) {
    struct TimelineKey key = timeline_key(NULL, stream);
    LOCKED(&timeline_guard);
    Timeline *timeline = find(key, false);
    if (!timeline) return NULL;
    timeline->clock.count = 0;
    return timeline->last_fill > timeline->finished ? timeline->context : NULL;
}

bool timeline_lags(struct TimelineKey key, const Timeline *filler, uint64_t mark) {
    if (same_key(&filler->key, &key) || filler->last_fill <= filler->finished) return false;
    LOCKED(&timeline_guard);
    const Timeline *own = find(key, false);
    return (mark ? mark : filler->last_fill) > known(own ? &own->clock : NULL, filler);
}

bool timeline_others_are_filling(const Timeline *own) {
    for (const Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
        if (filler != own && filler->last_fill > filler->finished) return true;
    return false;
}

bool timeline_is_behind(CUstream stream) {
    if (!timeline_fillers) return false;
    struct TimelineKey key = timeline_key(NULL, stream);
    for (const Timeline *filler = timeline_fillers; filler; filler = filler->next_filler)
        if (timeline_lags(key, filler, 0)) return true;
    return false;
}
