// The special registers.
#include "machine.h"

typedef enum {
    TID,
    NTID = TID + 3,
    CTAID = NTID + 3,
    NCTAID = CTAID + 3,
    LANEID = NCTAID + 3,
    WARPID,
    NWARPID,
    SMID,
    NSMID,
    LANEMASK_EQ,
    LANEMASK_LT,
    LANEMASK_LE,
    LANEMASK_GT,
    LANEMASK_GE,
    DYNAMIC_SMEM_SIZE,
    WORKSPACE_HIGH,
    WORKSPACE_LOW,
    TOTAL_SMEM_SIZE,
    SPECIAL_COUNT,
} Special;

static const char *const names[SPECIAL_COUNT] = {
    "%tid.x",
    "%tid.y",
    "%tid.z",
    "%ntid.x",
    "%ntid.y",
    "%ntid.z",
    "%ctaid.x",
    "%ctaid.y",
    "%ctaid.z",
    "%nctaid.x",
    "%nctaid.y",
    "%nctaid.z",
    "%laneid",
    "%warpid",
    "%nwarpid",
    "%smid",
    "%nsmid",
    "%lanemask_eq",
    "%lanemask_lt",
    "%lanemask_le",
    "%lanemask_gt",
    "%lanemask_ge",
    "%dynamic_smem_size",
    "%envreg1",
    "%envreg2",
    "%total_smem_size",
};

int ptx_special_named(Token name) {
    for (int special = 0; special < SPECIAL_COUNT; special++)
        if (token_is(name, names[special])) return special;
    return -1;
}

bool ptx_is_clock(Token name) {
    return token_is(name, "%clock") || token_is(name, "%clock64") ||
           token_is(name, "%globaltimer") || token_is(name, "%globaltimer_lo");
}

// Time is the work that the launch has done so far.
void ptx_read_clock(Warp *warp, const Instruction *in, Lanes lanes) {
    EACH_LANE(lane, lanes) ROW(0)[lane] = warp->run->cost.instructions;
    warp->regroup = true;
    ptx_poll(warp);
}

static uint32_t value_of(const Warp *warp, Special special, unsigned lane) {
    const PtxLaunch *launch = &warp->run->launch;
    if (special < NTID) return thread_coordinate(warp, lane, special - TID);
    if (special < CTAID) return launch->block[special - NTID];
    if (special < NCTAID) return warp->block->id[special - CTAID];
    if (special < LANEID) return launch->grid[special - NCTAID];
    switch (special) {
    case LANEID: return lane;
    case WARPID: return warp->index;
    case NWARPID: return MULTIPROCESSOR_THREADS / WARP_SIZE;
    case SMID: return warp->block->slot % launch->multiprocessors;
    case NSMID: return launch->multiprocessors;
    case LANEMASK_EQ: return 1U << lane;
    case LANEMASK_LT: return low_mask(lane);
    case LANEMASK_LE: return low_mask(lane + 1);
    case LANEMASK_GT: return ~low_mask(lane + 1);
    case LANEMASK_GE: return ~low_mask(lane);
    case DYNAMIC_SMEM_SIZE: return launch->dynamic_shared_bytes;
    case WORKSPACE_HIGH: return warp->run->grid_workspace >> 32;
    case WORKSPACE_LOW: return warp->run->grid_workspace;
    default: return warp->run->shared_bytes;
    }
}

void ptx_fill_specials(Warp *warp) {
    const UT_array *uses = &warp->run->program->specials;
    for (uint32_t i = 0; i < LENGTH(*uses); i++) {
        SpecialUse use = ITEMS(SpecialUse, *uses)[i];
        for (unsigned lane = 0; lane < WARP_SIZE; lane++)
            warp->registers[use.operand][lane] = value_of(warp, use.special, lane);
    }
}
