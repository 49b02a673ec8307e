// Instructions in which the threads of a warp or a block take part together.
#include "machine.h"

static Lanes group_of(const Warp *warp, const Instruction *in, Lanes lanes, unsigned lane) {
    return lanes & (Lanes)row_of(warp, in->members)[lane];
}

// Results are written last, since a result's register may also be an input that others read.
static void write_results(Warp *warp, const Instruction *in, Lanes lanes, const Row values,
                          Lanes flags) {
    EACH_LANE(lane, lanes) {
        ROW(0)[lane] = values[lane];
        if (in->outputs > 1) ROW(1)[lane] = flags >> lane & 1;
    }
}

// Returns -1 if the source lies outside the lane's segment.
static int source_lane(Mode mode, int lane, uint64_t b, uint64_t c) {
    int distance = (int)(b & 31), segment = (int)(c >> 8 & 31);
    int bound = (lane & segment) | ((int)(c & 31) & ~segment);
    if (mode == UP) return lane - distance >= bound ? lane - distance : -1;
    int source = mode == DOWN        ? lane + distance
                 : mode == BUTTERFLY ? lane ^ distance
                                     : (lane & segment) | (distance & ~segment);
    return source <= bound ? source : -1;
}

// What a lane reads from one that takes no part is undefined; here it is zero.
static void shuffle(Warp *warp, const Instruction *in, Lanes lanes) {
    const uint64_t *values = ROW(in->outputs), *b = ROW(in->outputs + 1), *c = ROW(in->outputs + 2);
    Row results;
    Lanes in_range = 0;
    EACH_LANE(lane, lanes) {
        int source = source_lane(in->mode, (int)lane, b[lane], c[lane]);
        if (source < 0)
            source = (int)lane;
        else
            in_range |= 1U << lane;
        results[lane] = lanes >> source & 1 ? values[source] : 0;
    }
    write_results(warp, in, lanes, results, in_range);
}

static void vote(Warp *warp, const Instruction *in, Lanes lanes) {
    Lanes holds = lanes_where(warp, in, 1);
    uint64_t *results = ROW(0);
    EACH_LANE(lane, lanes) {
        Lanes group = group_of(warp, in, lanes, lane), ayes = holds & group;
        results[lane] = in->mode == BALLOT ? ayes
                        : in->mode == ALL  ? ayes == group
                        : in->mode == ANY  ? ayes != 0
                                           : ayes == group || !ayes;
    }
}

static void match(Warp *warp, const Instruction *in, Lanes lanes) {
    const uint64_t *values = ROW(in->outputs), mask = width_of(in->type).mask;
    Row results;
    Lanes unanimous = 0;
    EACH_LANE(lane, lanes) {
        Lanes group = group_of(warp, in, lanes, lane), same = 0;
        EACH_LANE(other, group) same |= (Lanes) !((values[lane] ^ values[other]) & mask) << other;
        unanimous |= (Lanes)(same == group) << lane;
        results[lane] = in->mode == ANY || same == group ? same : 0;
    }
    write_results(warp, in, lanes, results, unanimous);
}

static void reduce(Warp *warp, const Instruction *in, Lanes lanes) {
    const uint64_t *values = ROW(1);
    Row results;
    for (Lanes rest = lanes; rest;) {
        Lanes group = group_of(warp, in, lanes, first_lane(rest));
        uint64_t total = values[first_lane(group)];
        EACH_LANE(lane, group & (group - 1)) {
            total = ptx_combine_integers(in, total, values[lane], 0);
        }
        EACH_LANE(lane, group) results[lane] = total;
        rest &= ~group;
    }
    write_results(warp, in, lanes, results, 0);
}

static void elect(Warp *warp, const Instruction *in, Lanes lanes) {
    Row leaders;
    Lanes elected = 0;
    EACH_LANE(lane, lanes) {
        leaders[lane] = first_lane(group_of(warp, in, lanes, lane));
        elected |= 1U << leaders[lane];
    }
    write_results(warp, in, lanes, leaders, elected);
}

static void active_mask(Warp *warp, const Instruction *in, Lanes lanes) {
    EACH_LANE(lane, lanes) ROW(0)[lane] = lanes;
}

// bar result?, index, threads?, predicate?. A warp arrives as one, when all its live lanes have.
static void barrier(Warp *warp, const Instruction *in, Lanes lanes) {
    unsigned lane = first_lane(lanes);
    uint32_t index = ROW(in->outputs)[lane];
    bool counted = in->count > 2 * in->outputs + 1;
    uint32_t threads = counted ? (uint32_t)ROW(in->outputs + 1)[lane] : 0;
    if (index >= BARRIERS || threads % WARP_SIZE)
        ptx_fault(warp, lane, PTX_TRAP, "no barrier %u for %u threads", index, threads);
    Barrier *state = &warp->block->barriers[index];
    state->warps++;
    state->expected_warps = threads / WARP_SIZE;
    if (in->outputs) {
        state->reduction = in->mode;
        state->threads += lane_count(lanes);
        state->votes += lane_count(lanes & lanes_where(warp, in, in->count - 1U));
    }
    if (in->mode != ARRIVE) warp->barrier = (int)index;
    warp->yield = warp->regroup = true;
    ptx_release_barrier_if_full(warp->run, warp->block, (int)index);
}

void ptx_barrier_result(Warp *warp, const Instruction *in, Lanes lanes) {
    EACH_LANE(lane, lanes) ROW(0)[lane] = warp->barrier_result;
}

// The member mask is the last operand.
static Handler *among_members(Instruction *in, bool known, Handler *handler) {
    in->flags |= COLLECTIVE;
    in->members = in->operand[in->count - 1];
    return known ? handler : NULL;
}

static Handler *select_shuffle(Instruction *in) {
    return among_members(in, in->mode >= UP && in->mode <= INDEX, shuffle);
}

static Handler *select_vote(Instruction *in) {
    return among_members(in, (in->mode >= ALL && in->mode <= BALLOT) || in->flags & UNIFORM, vote);
}

static Handler *select_match(Instruction *in) {
    return among_members(in, in->mode == ALL || in->mode == ANY, match);
}

static Handler *select_reduce(Instruction *in) {
    return among_members(in, in->mode >= ADD && in->mode <= XOR, reduce);
}

static Handler *select_elect(Instruction *in) {
    return among_members(in, true, elect);
}

static Handler *select_barrier(Instruction *in) {
    if (in->mode == WHOLE_WARP) return among_members(in, true, ptx_nothing);
    in->flags |= COLLECTIVE;
    return barrier;
}

const Opcode ptx_collective_opcodes[] = {
    {"shfl", ANY_TYPE, RESULT, 4, .select = select_shuffle},
    {"vote", ANY_TYPE, RESULT, 2, .select = select_vote},
    {"match", ANY_TYPE, RESULT, 2, .select = select_match},
    {"redux", INTEGERS, RESULT, 2, .select = select_reduce},
    {"elect", ANY_TYPE, RESULT, 1, .select = select_elect},
    {"activemask", ANY_TYPE, RESULT, 0, .run = active_mask},
    {"bar", ANY_TYPE, RESULT_IF_REDUCING, 1, .select = select_barrier},
    {"barrier", ANY_TYPE, RESULT_IF_REDUCING, 1, .select = select_barrier},
    {0},
};
