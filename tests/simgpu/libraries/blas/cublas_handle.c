#include "cublas_handle.h"

#include "../common/support.h"
#include "identity.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { POOL_BYTES = 64 << 10, WORKSPACE_ALIGNMENT = 256 };

typedef struct Tuned {
    int64_t problem[7];
    int algorithm;
    struct Tuned *next;
} Tuned;

// CUBLAS_WORKSPACE_CONFIG lists buffers as :KiB:count. With a single size, a stream never gets a
// smaller buffer than it would have had alone.
static bool pool_create(Pool *pool) {
    const char *config = getenv("CUBLAS_WORKSPACE_CONFIG");
    pool->bytes = POOL_BYTES;
    if (config && config[0] == ':') {
        char *count;
        size_t bytes = strtoul(config + 1, &count, 10) << 10;
        pool->waits = count[0] == ':' && !strchr(count + 1, ':');
        if (pool->waits && bytes < pool->bytes) pool->bytes = bytes;
    }
    return !cudaMalloc(&pool->memory, pool->bytes) &&
           !cudaEventCreateWithFlags(&pool->released, cudaEventDisableTiming);
}

// Whether the pool is free depends on how far another stream has come: the source of variation.
static bool pool_acquire(Pool *pool, cudaStream_t stream) {
    if (stream_is_capturing(stream)) return false;
    if (pool->last_user == stream) return true;
    if (pool->waits) return !cudaStreamWaitEvent(stream, pool->released, 0);
    return !cudaEventQuery(pool->released);
}

static cudaError_t pool_release(Pool *pool, cudaStream_t stream) {
    pool->last_user = stream;
    return cudaEventRecord(pool->released, stream);
}

static cudaError_t launch(cublasHandle_t handle, const Gemm *gemm, int algorithm) {
    Lane lane = handle->lane;
    Summation summation = gemm_algorithms[algorithm];
    if (handle->has_workspace || !gemm_workspace(gemm, algorithm))
        return gemm_launch(gemm, summation, lane);
    if (!pool_acquire(&handle->pool, lane.stream))
        return gemm_launch(gemm, gemm_algorithms[gemm_default_algorithm(gemm, 0)], lane);
    lane.workspace = handle->pool.memory;
    cudaError_t error = gemm_launch(gemm, summation, lane);
    return error ? error : pool_release(&handle->pool, lane.stream);
}

static size_t workspace_bytes(cublasHandle_t handle) {
    return handle->has_workspace ? handle->lane.workspace_bytes : handle->pool.bytes;
}

typedef struct {
    cublasHandle_t handle;
    Gemm gemm;
    int algorithm;
} Trial;

static cudaError_t run_trial(void *argument) {
    Trial *trial = argument;
    return launch(trial->handle, &trial->gemm, trial->algorithm);
}

// Trials write to memory of their own, since the real output is also an input.
static int fastest_algorithm(cublasHandle_t handle, const Gemm *gemm) {
    int best = gemm_default_algorithm(gemm, workspace_bytes(handle));
    void *output;
    if (cudaMalloc(&output, gemm->m * gemm->n * gemm->batches * element_size(gemm->d.type)))
        return best;
    Trial trial = {handle, *gemm, 0};
    trial.gemm.d = (Matrix){output, gemm->d.type, false, 1, gemm->m, gemm->m * gemm->n};
    float best_time = -1;
    for (; trial.algorithm < GEMM_ALGORITHMS; trial.algorithm++) {
        if (gemm_workspace(gemm, trial.algorithm) > workspace_bytes(handle)) continue;
        float time = milliseconds_of(run_trial, &trial, handle->lane.stream);
        if (time < 0 || (best_time >= 0 && time >= best_time)) continue;
        best = trial.algorithm;
        best_time = time;
    }
    cudaFree(output);
    return best;
}

static int compare_problems(const Tuned *a, const Tuned *b) {
    return memcmp(a->problem, b->problem, sizeof a->problem);
}

static int tuned_algorithm(cublasHandle_t handle, const Gemm *gemm) {
    size_t bytes = workspace_bytes(handle);
    Tuned key = {.problem = {gemm->m, gemm->n, gemm->k, gemm->batches, gemm->a.type, gemm->d.type,
                             (int64_t)bytes}};
    Tuned *tuned;
    LL_SEARCH(handle->tuned, tuned, &key, compare_problems);
    if (tuned) return tuned->algorithm;
    if (stream_is_capturing(handle->lane.stream) || !(tuned = malloc(sizeof *tuned)))
        return gemm_default_algorithm(gemm, bytes);
    *tuned = key;
    tuned->algorithm = fastest_algorithm(handle, gemm);
    LL_PREPEND(handle->tuned, tuned);
    return tuned->algorithm;
}

// The numbered algorithms have no effect from sm_80 on, so they take the heuristic's choice.
cublasStatus_t handle_multiply(cublasHandle_t handle, const Gemm *gemm, cublasGemmAlgo_t algo) {
    if (!gemm->m || !gemm->n || !gemm->batches) return CUBLAS_STATUS_SUCCESS;
    int algorithm = algo == CUBLAS_GEMM_AUTOTUNE
                        ? tuned_algorithm(handle, gemm)
                        : gemm_default_algorithm(gemm, workspace_bytes(handle));
    return launch(handle, gemm, algorithm) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    if (!handle) return CUBLAS_STATUS_INVALID_VALUE;
    if (!device_start()) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = calloc(1, sizeof **handle);
    if (*handle && pool_create(&(*handle)->pool)) return CUBLAS_STATUS_SUCCESS;
    cublasDestroy_v2(*handle);
    return CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    cudaFree(handle->pool.memory);
    if (handle->pool.released) cudaEventDestroy(handle->pool.released);
    Tuned *tuned, *next;
    LL_FOREACH_SAFE(handle->tuned, tuned, next) free(tuned);
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

// As documented, this also puts the handle back on its pool.
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->lane = (Lane){.stream = stream};
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t bytes) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    if ((uintptr_t)workspace % WORKSPACE_ALIGNMENT) return CUBLAS_STATUS_INVALID_VALUE;
    handle->lane = (Lane){handle->lane.stream, workspace, workspace ? bytes : 0};
    handle->has_workspace = true;
    return CUBLAS_STATUS_SUCCESS;
}

#define GETTER(name, Type, value)                                                                  \
    cublasStatus_t name(cublasHandle_t handle, Type *result) {                                     \
        if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;                                         \
        if (!result) return CUBLAS_STATUS_INVALID_VALUE;                                           \
        *result = value;                                                                           \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

#define SETTING(name, Type, field, largest)                                                        \
    GETTER(cublasGet##name, Type, handle->field)                                                   \
    cublasStatus_t cublasSet##name(cublasHandle_t handle, Type value) {                            \
        if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;                                         \
        if ((unsigned)value > (largest)) return CUBLAS_STATUS_INVALID_VALUE;                       \
        handle->field = value;                                                                     \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

GETTER(cublasGetStream_v2, cudaStream_t, handle->lane.stream)
SETTING(PointerMode_v2, cublasPointerMode_t, pointer_mode, CUBLAS_POINTER_MODE_DEVICE)
SETTING(AtomicsMode, cublasAtomicsMode_t, atomics_mode, CUBLAS_ATOMICS_ALLOWED)
SETTING(MathMode, cublasMath_t, math_mode, 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION - 1)
SETTING(SmCountTarget, int, sm_count_target, INT32_MAX)

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version) {
    (void)handle; // may be NULL
    if (!version) return CUBLAS_STATUS_INVALID_VALUE;
    *version = blas_version();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
    return blas_property(type, value);
}

size_t cublasGetCudartVersion(void) {
    return blas_cudart_version();
}

const char *cublasGetStatusName(cublasStatus_t status) {
    return blas_status_name(status);
}

const char *cublasGetStatusString(cublasStatus_t status) {
    return blas_status_name(status);
}
