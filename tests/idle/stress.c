// Drives the shim hard. Prints its launches, its wrong results and how far the heap grew.
//
// usage: stress SCENARIO COUNT [simgpu]
// On simgpu, kernels run: half of them add floats with atomics, and their results are checked.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client.h"
#include "pool.h"

enum { CHILD_SECONDS = 60 }; // ends a child that hangs
enum { THREADS = 16, LANES = 32, BLOCK_BYTES = 512, STORED = 7, FLOAT_32 = 0x42000000 };

static const char ATOMIC_PTX[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".entry kernel(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d) {\n"
    ".reg .b64 %p;\nld.param.u64 %p, [a];\nred.global.add.f32 [%p], 0f3F800000;\nret;\n}\n";

static bool on_simgpu;
static long rounds;
static atomic_long launch_count, wrong;
static size_t heap_before;

static size_t heap(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

// Growth is counted from a tenth of the way, when every table has reached its size.
static bool goes_on(long round) {
    if (round == rounds / 10) heap_before = heap();
    return round < rounds;
}

static void launch(CUfunction kernel, CUdeviceptr block, CUstream stream) {
    CUdeviceptr none = 0;
    void *params[] = {&block, &none, &none, &none};
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, LANES, 1, 1, 0, stream, params, NULL));
    atomic_fetch_add_explicit(&launch_count, 1, memory_order_relaxed);
}

static void load_and_run(long round, CUdeviceptr block, CUstream stream) {
    bool adds = on_simgpu && round % 2;
    unsigned result = 0;
    CUmodule module;
    CUfunction kernel = load_kernel(adds ? ATOMIC_PTX : PLAIN_PTX, &module);
    CHECK(cuMemsetD32Async(block, 0, 1, stream));
    launch(kernel, block, stream);
    CHECK(cuMemcpyDtoHAsync(&result, block, sizeof result, stream) || cuStreamSynchronize(stream));
    if (on_simgpu && result != (adds ? FLOAT_32 : STORED)) wrong++;
    CHECK(cuModuleUnload(module));
}

// A block of a pool is filled on one stream, and first written on another.
static void work(long round, CUfunction shared) {
    CUstream own, other;
    CUdeviceptr segment;
    CHECK(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING) || cuMemAlloc(&segment, BLOCK_BYTES));
    CHECK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    pool_use_stream(own);
    pool_allocate(segment, BLOCK_BYTES);
    launch(shared, segment, own);
    pool_free(segment, BLOCK_BYTES);
    pool_allocate(segment, BLOCK_BYTES);
    load_and_run(round, segment, other);
    pool_free(segment, BLOCK_BYTES);
    CHECK(cuStreamSynchronize(own) || cuMemFree(segment));
    CHECK(cuStreamDestroy(own) || cuStreamDestroy(other));
}

static atomic_bool forks_done;

static void *keep_working(void *shared) {
    enter_context();
    for (long round = 0; round < rounds || !forks_done; round++) work(round, shared);
    return NULL;
}

// Passes through the hooks and the loader, whose locks other threads may have held at the fork. The
// sanitizers' own allocators can be left locked, so under them a child only exits.
static bool child_works(void) {
#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
    alarm(CHILD_SECONDS);
    pool_free(0, BLOCK_BYTES);
    if (!getenv("XLA_FLAGS") || !dlopen("libutil.so.1", RTLD_NOW)) return false;
#endif
    return true;
}

static void crowd(void) {
    pthread_t threads[THREADS];
    CUfunction shared = load_kernel(PLAIN_PTX, &(CUmodule){NULL});
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, keep_working, shared));
    for (int i = 0, status; i < 1 + rounds / 10; i++) {
        if (fork() == 0) _exit(child_works() ? 0 : 1);
        CHECK(wait(&status) < 0 || status != 0);
    }
    forks_done = true;
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void allocations(void) {
    static CUdeviceptr live[1000];
    pool_use_stream(NULL);
    for (long round = 0; goes_on(round); round++) {
        CUdeviceptr *block = &live[round * 7 % 1000];
        CHECK((*block && cuMemFree(*block)) || cuMemAlloc(block, BLOCK_BYTES));
        pool_allocate(*block, BLOCK_BYTES);
    }
}

// By its name, a family takes charge of it.
static void load_known(CUdeviceptr block) {
    static const char ptx[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                              ".entry fmha_cutlassB_f32(.param .u64 a) {\nret;\n}\n";
    CUmodule module;
    CUfunction kernel;
    CHECK(cuModuleLoadData(&module, ptx) ||
          cuModuleGetFunction(&kernel, module, "fmha_cutlassB_f32"));
    launch(kernel, block, NULL);
    CHECK(cuModuleUnload(module));
}

static void modules(void) {
    CUdeviceptr block;
    CHECK(cuMemAlloc(&block, BLOCK_BYTES));
    for (long round = 0; goes_on(round); round++) {
        load_and_run(round, block, NULL);
        if (round % 10 == 0) load_known(block);
    }
}

// As in training, each launch has a fresh output, and the host reads one now and then.
static void launches(void) {
    CUfunction kernel = load_kernel(PLAIN_PTX, &(CUmodule){NULL});
    CUdeviceptr segment;
    CHECK(cuMemAlloc(&segment, SEGMENT_BYTES));
    for (long round = 0; goes_on(round); round++) {
        CUdeviceptr block = segment + round % 1000 * BLOCK_BYTES;
        pool_allocate(block, BLOCK_BYTES);
        launch(kernel, block, NULL);
        if (round % 100 == 0) CHECK(cuMemcpyDtoHAsync(&(float){0}, block, sizeof(float), NULL));
        if (round % 100 == 0) CHECK(cuStreamSynchronize(NULL));
        pool_free(block, BLOCK_BYTES);
    }
}

// Every reset leaves a module, a stream and memory behind.
static void resets(void) {
    for (long round = 0; goes_on(round); round++) {
        CUdeviceptr block;
        CHECK(cuMemAlloc(&block, BLOCK_BYTES));
        CUfunction kernel = load_kernel(PLAIN_PTX, &(CUmodule){NULL});
        work(round, kernel);
        launch(kernel, block, NULL);
        CHECK(cuDevicePrimaryCtxReset(0));
        enter_context();
    }
}

// Takes the whole device, fails to allocate, and goes on with what it has.
static void full(void) {
    CUdeviceptr block, more;
    CHECK(cuMemAlloc(&block, BLOCK_BYTES));
    for (size_t size = (size_t)1 << 40; size >= BLOCK_BYTES; size /= 2)
        while (cuMemAlloc(&more, size) == CUDA_SUCCESS) continue;
    for (long round = 0; round < rounds; round++) {
        CHECK(cuMemAlloc(&more, SEGMENT_BYTES) != CUDA_ERROR_OUT_OF_MEMORY);
        load_and_run(round, block, NULL);
    }
}

static void silenced(void) {
    close(STDERR_FILENO);
    crowd();
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"crowd", crowd},       {"allocations", allocations}, {"modules", modules},
                     {"launches", launches}, {"resets", resets},           {"full", full},
                     {"silenced", silenced}};
    for (size_t i = 0; count >= 3 && i < sizeof scenarios / sizeof *scenarios; i++) {
        if (strcmp(words[1], scenarios[i].name) != 0) continue;
        rounds = strtol(words[2], NULL, 10);
        on_simgpu = count > 3;
        enter_context();
        scenarios[i].run();
        printf("%ld %ld %zd\n", launch_count, wrong, (ssize_t)(heap() - heap_before));
        return 0;
    }
    return 2;
}
