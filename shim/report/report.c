#include "report/report.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/env.h"
#include "base/lock.h"
#include "base/output.h"
#include "report/journal.h"
#include "report/suppressions.h"

static const struct {
    const char *name;
    Verdict verdict;
} kinds[] = {
#define KIND(identifier, name, verdict) {name, VERDICT_##verdict},
#include "report/kinds.inc"
};

typedef enum { FACT_FINDING, FACT_CHOICE, FACT_FINGERPRINT } FactType;

// Something that is said once and counted after that. The strings are interned.
typedef struct {
    struct FactKey {
        const char *texts[3];
        FactType type;
        int number;
    } key;
    uint64_t count;
    UT_hash_handle hh;
} Fact;

static struct {
    // Threads take these in turn, so that they do not contend for one cache line.
    struct {
        _Alignas(128) _Atomic uint64_t count;
    } launches[32];
    Lock guard;
    Fact *facts;
    const Fact *visited; // by report_each_fact
    _Atomic pid_t user;  // the process that used the GPU; a vfork child shares this memory
    atomic_bool finished;
    atomic_int failures, gaps, suspects;
    _Atomic uint64_t replays, suppressed, kernels[STATUS_COUNT + 1];
    _Atomic uint64_t launching_threads;
} state = {.guard = LOCK_INIT};

static _Atomic(void (*)(void)) judges[16];
static atomic_int judge_count;

const char *report_kind_name(FindingKind kind) {
    return kinds[kind].name;
}

static void forget_parent(void) {
    memset(&state, 0, sizeof state);
    state.guard = (Lock)LOCK_INIT;
}

static void start(void) {
    journal_check_path();
    if (options()->suppressions) suppressions_load(options()->suppressions);
    pthread_atfork(NULL, NULL, forget_parent);
}

void report_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

void report_gpu_used(void) {
    if (state.user || atomic_exchange(&state.user, getpid())) return;
    report_start();
    const char *ranks = env_get("WORLD_SIZE");
    Record record;
    journal_begin(&record, "start");
    journal_text(&record, "mode", options_enforce() ? "enforce" : "audit");
    if (ranks) journal_number(&record, "ranks", strtol(ranks, NULL, 10));
    journal_end(&record);
}

// Returns the count before the change.
static uint64_t count_fact(struct FactKey key, int change) {
    LOCKED(&state.guard);
    Fact *fact = TABLE_OBTAIN(state.facts, key, key);
    fact->count += change;
    return fact->count - change;
}

static struct FactKey finding_key(FindingKind kind, const char *subject, Site site) {
    return (struct FactKey){{kinds[kind].name, subject ? text_intern(subject) : NULL, site.file},
                            FACT_FINDING,
                            site.line};
}

bool report_has(FindingKind kind, const char *subject, Site site) {
    return count_fact(finding_key(kind, subject, site), 0) > 0;
}

bool report_is_suppressed(const Finding *finding) {
    report_start();
    return suppressions_match(finding);
}

static void publish(const Finding *finding, bool suppressed) {
    Verdict verdict = kinds[finding->kind].verdict;
    char where[TEXT_MAX], suppression[TEXT_MAX], text[8 * TEXT_MAX];
    text_format(where, sizeof where, "%s during %s", finding->verb ? finding->verb : "called",
                SITE_TEXT(finding->site));
    suppressions_line(finding, suppression, sizeof suppression);
    Record record;
    journal_begin(&record, "finding");
    journal_text(&record, "kind", kinds[finding->kind].name);
    journal_text(&record, "verdict", verdict_name(verdict));
    journal_flag(&record, "suppressed", suppressed);
    journal_text(&record, "title", finding->title);
    journal_text(&record, "subject", finding->subject);
    journal_text(&record, "symbol", finding->symbol);
    if (finding->site.file) {
        journal_text(&record, "file", finding->site.file);
        journal_number(&record, "line", finding->site.line);
        journal_text(&record, "function", finding->site.function);
    }
    bool placed = finding->site.file || finding->site.operation;
    journal_text(&record, "operation", finding->site.operation);
    if (placed) journal_text(&record, "where", where);
    journal_text(&record, "advice", finding->advice);
    journal_text(&record, "suppression", suppression);
    journal_end(&record);
    verdict_finding_text(verdict, finding->title, placed ? where : NULL, finding->advice,
                         suppression, text, sizeof text);
    if (!suppressed && journal_first_to_say(text)) output_text(text);
}

static _Noreturn void halt(void) {
    output_line("stopping at the first failure, as DETSHIM_HALT asks");
    int status = report_finish(0);
    fflush(stdout);
    output_exit(status ? status : EXIT_FAIL);
}

// Kernels may share a readable name, so one that only its mangled name excuses stands for no other.
static const char *identity_of(const Finding *finding) {
    Finding unmangled = *finding;
    unmangled.symbol = NULL;
    bool alone =
        finding->symbol && report_is_suppressed(finding) && !report_is_suppressed(&unmangled);
    return alone ? finding->symbol : finding->subject;
}

void report_finding(const Finding *finding) {
    report_gpu_used();
    if (count_fact(finding_key(finding->kind, identity_of(finding), finding->site), 1) > 0) return;
    Verdict verdict = kinds[finding->kind].verdict;
    bool suppressed = report_is_suppressed(finding), fails = !suppressed && verdict == VERDICT_FAIL;
    // Counted first: another thread may end the process while this one writes.
    state.suppressed += suppressed && verdict != VERDICT_PASS;
    state.gaps += !suppressed && verdict == VERDICT_INCOMPLETE;
    state.failures += fails;
    publish(finding, suppressed);
    if (fails && options()->halt && !state.finished) halt();
}

void report_choice(const char *call, const char *from, const char *to) {
    report_gpu_used();
    count_fact(
        (struct FactKey){{text_intern(call), text_intern(from), text_intern(to)}, FACT_CHOICE, 0},
        1);
}

void report_fingerprint(const char *name, const char *value) {
    count_fact((struct FactKey){{text_intern(name), text_intern(value)}, FACT_FINGERPRINT, 0}, 1);
}

void report_each_fact(void (*visit)(const char *name, const char *value)) {
    LOCKED(&state.guard);
    const Fact *first = state.visited ? state.visited->hh.next : state.facts;
    for (const Fact *fact = first; fact; fact = fact->hh.next) {
        const char *const *texts = fact->key.texts;
        if (fact->key.type == FACT_FINGERPRINT) visit(texts[0], texts[1]);
        if (fact->key.type == FACT_CHOICE) visit(texts[0], texts[2]);
        state.visited = fact;
    }
}

static void count_launches(uint64_t launches) {
    static THREAD_LOCAL _Atomic uint64_t *count;
    report_gpu_used();
    if (!count) count = &state.launches[state.launching_threads++ % COUNT_OF(state.launches)].count;
    atomic_fetch_add_explicit(count, launches, memory_order_relaxed);
}

void report_count_launch(void) {
    count_launches(1);
}

void report_count_replay(uint64_t kernels) {
    count_launches(kernels);
    state.replays++;
}

uint64_t report_launches(void) {
    uint64_t sum = 0, threads = state.launching_threads;
    for (size_t i = 0; i < threads && i < COUNT_OF(state.launches); i++)
        sum += state.launches[i].count;
    return sum;
}

void report_count_kernel(KernelStatus from, KernelStatus to) {
    state.kernels[from]--;
    state.kernels[to]++;
}

void report_at_finish(void (*judge)(void)) {
    size_t slot = judge_count++;
    if (slot >= COUNT_OF(judges)) abort(); // a fault of the build, which any test shows
    judges[slot] = judge;
}

void report_count_suspect(int change) {
    state.suspects += change;
}

Verdict report_verdict(void) {
    if (state.failures || (state.suspects && !state.finished)) return VERDICT_FAIL;
    return state.gaps ? VERDICT_INCOMPLETE : VERDICT_PASS;
}

static void publish_fact(const Fact *fact) {
    const char *const *texts = fact->key.texts;
    Record record;
    if (fact->key.type == FACT_FINGERPRINT) {
        journal_begin(&record, "fingerprint");
        journal_text(&record, "name", texts[0]);
        journal_text(&record, "value", texts[1]);
        journal_end(&record);
    } else if (fact->key.type == FACT_CHOICE) {
        journal_begin(&record, "choice");
        journal_text(&record, "call", texts[0]);
        journal_text(&record, "from", texts[1]);
        journal_text(&record, "to", texts[2]);
        journal_number(&record, "count", (int64_t)fact->count);
        journal_end(&record);
        const char *change = TEXT("%s: %s -> %s", texts[0], texts[1], texts[2]);
        if (journal_first_to_say(change))
            output_line("changed %s (%" PRIu64 " %s)", change, fact->count,
                        text_plural(fact->count, "time", "times"));
    }
}

static void publish_summary(Verdict verdict) {
    Totals totals = {.launches = report_launches(), .suppressed = state.suppressed};
    Record record;
    journal_begin(&record, "summary");
    journal_text(&record, "verdict", verdict_name(verdict));
    journal_number(&record, "launches", (int64_t)totals.launches);
    journal_number(&record, "replays", (int64_t)state.replays);
    for (KernelStatus status = 0; status < STATUS_COUNT; status++) {
        totals.kernels[status] = state.kernels[status];
        journal_number(&record, verdict_status_name(status), (int64_t)totals.kernels[status]);
    }
    journal_number(&record, "suppressed", (int64_t)totals.suppressed);
    journal_end(&record);
    if (!journal_under_run()) verdict_print(verdict, &totals, "");
}

int report_finish(int status) {
    if (state.user != getpid() || atomic_exchange(&state.finished, true)) return status;
    for (size_t i = 0; i < COUNT_OF(judges); i++)
        if (judges[i]) judges[i]();
    {
        LOCKED(&state.guard);
        for (const Fact *fact = state.facts; fact; fact = fact->hh.next) publish_fact(fact);
    }
    Verdict verdict = report_verdict();
    publish_summary(verdict);
    return status == 0 && verdict != VERDICT_PASS ? (int)options()->exitcode : status;
}
