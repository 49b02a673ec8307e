#include "memory/fence.h"

#include "memory/timeline.h"
#include "order/buffers.h"

enum { REGION_BITS = 21, REGIONS = 1 << 19, SEVERAL = UINT8_MAX };

// For each 2 MiB of addresses, the number of the one stream that has ever filled a block there, or
// 0, or SEVERAL. A pool keeps a segment for one stream, so this clears most launches with no lock.
// Regions that are a terabyte apart share an entry.
static _Atomic uint8_t region_fillers[REGIONS];

void fence_filled(const Block *block) {
    unsigned number = timeline_filler_number(block->filled_on);
    uint8_t own = number < SEVERAL ? number : SEVERAL;
    CUdeviceptr last = (block->base + block->size - 1) >> REGION_BITS;
    for (CUdeviceptr region = block->base >> REGION_BITS; region <= last; region++) {
        _Atomic uint8_t *entry = &region_fillers[region % REGIONS];
        uint8_t before = *entry;
        if (before == own || before == SEVERAL) continue;
        if (before || !atomic_compare_exchange_strong(entry, &before, own)) *entry = SEVERAL;
    }
}

typedef struct {
    uint64_t low, high; // of all blocks
    uint8_t own;        // never SEVERAL
    bool foreign;
} Reach;

static void check_region(CUdeviceptr word, void *argument) {
    Reach *reach = argument;
    uint8_t filler = region_fillers[(word >> REGION_BITS) % REGIONS];
    if (filler != reach->own && filler) reach->foreign |= word >= reach->low && word < reach->high;
}

static bool may_touch_foreign_fill(const Launch *launch) {
    const Timeline *own = timeline_filler_of(launch->context, launch->stream);
    if (!timeline_others_are_filling(own)) return false;
    unsigned number = timeline_filler_number(own);
    uint64_t low, high;
    blocks_range(&low, &high);
    Reach reach = {low, high, .own = number < SEVERAL ? number : 0};
    return !buffers_each_word(launch, check_region, &reach) || reach.foreign;
}

static bool needs_fence(CUstream stream) {
    return timeline_is_behind(stream) && !context_is_capturing(stream);
}

static void fence_block(const Block *block, void *stream) {
    if (block->filled_on) timeline_catch_up(stream, block->filled_on, block->fill_mark);
}

void fence_launch(const Launch *launch) {
    if (may_touch_foreign_fill(launch) && needs_fence(launch->stream) &&
        !buffers_each(launch, fence_block, launch->stream))
        timeline_catch_up(launch->stream, NULL, 0);
    if (!launch->kernel->never_waits) timeline_seal(launch->context, launch->stream);
}

void fence_address(CUstream stream, CUdeviceptr address) {
    Block block;
    if (needs_fence(stream) && blocks_find(address, &block)) fence_block(&block, stream);
}

void fence_everything(CUstream stream) {
    if (needs_fence(stream)) timeline_catch_up(stream, NULL, 0);
}

void fence_graph(CUstream stream) {
    if (needs_fence(stream)) timeline_catch_up_for_graphs(stream);
    timeline_seal(NULL, stream);
}
