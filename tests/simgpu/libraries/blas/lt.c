// cuBLASLt's handle, heuristics and matmul.
#include "../common/support.h"
#include "gemm.h"
#include "identity.h"
#include "lt_descriptors.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Matrix matrix;
    int64_t rows, columns;
} Operand;

static bool layout_is_valid(const LtLayout *layout, int batches) {
    bool by_rows = layout->order == CUBLASLT_ORDER_ROW;
    return layout->order <= CUBLASLT_ORDER_ROW && layout->batch_count == batches &&
           layout->leading >= (int64_t)(by_rows ? layout->columns : layout->rows);
}

static Operand operand_of(const LtLayout *layout, int operation) {
    bool indirect = layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
    Matrix matrix = {NULL, layout->type, indirect, 1, layout->leading, layout->batch_stride};
    if (layout->order == CUBLASLT_ORDER_ROW) matrix = matrix_transposed(matrix);
    if (operation == CUBLAS_OP_N) return (Operand){matrix, layout->rows, layout->columns};
    return (Operand){matrix_transposed(matrix), layout->columns, layout->rows};
}

static cublasStatus_t describe_epilogue(Gemm *gemm, const LtOperation *operation) {
    switch (operation->epilogue & ~CUBLASLT_EPILOGUE_BIAS) {
    case 0:
    case CUBLASLT_EPILOGUE_DEFAULT: break;
    case CUBLASLT_EPILOGUE_RELU: gemm->activation = ACTIVATION_RELU; break;
    case CUBLASLT_EPILOGUE_GELU_AUX:
        gemm->auxiliary = (Matrix){operation->auxiliary,
                                   gemm->d.type,
                                   false,
                                   1,
                                   operation->auxiliary_leading,
                                   operation->auxiliary_batch_stride};
        // fall through
    case CUBLASLT_EPILOGUE_GELU: gemm->activation = ACTIVATION_GELU; break;
    default: return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "epilogue %u", operation->epilogue);
    }
    if (operation->epilogue & CUBLASLT_EPILOGUE_BIAS) {
        cudaDataType type = operation->bias_type;
        if (operation->bias_type < 0) type = gemm->d.type;
        gemm->bias = (Matrix){operation->bias, type, false, 1, 0, operation->bias_batch_stride};
    }
    return CUBLAS_STATUS_SUCCESS;
}

// Fills in everything but the operands' addresses and the blend. `layouts` is A, B, C and D.
static cublasStatus_t describe(Gemm *gemm, const void *handle, const LtOperation *operation,
                               const void *const layouts[4]) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!operation || !layouts[3]) return CUBLAS_STATUS_INVALID_VALUE;
    int batches = ((const LtLayout *)layouts[3])->batch_count;
    for (int i = 0; i < 4; i++)
        if (!layouts[i] || !layout_is_valid(layouts[i], batches))
            return CUBLAS_STATUS_INVALID_VALUE;
    Operand a = operand_of(layouts[0], operation->transpose_a);
    Operand b = operand_of(layouts[1], operation->transpose_b);
    Operand c = operand_of(layouts[2], CUBLAS_OP_N), d = operand_of(layouts[3], CUBLAS_OP_N);
    if (a.columns != b.rows || a.rows != d.rows || b.columns != d.columns || c.rows != d.rows ||
        c.columns != d.columns)
        return CUBLAS_STATUS_INVALID_VALUE;
    if (operation->pointer_mode > CUBLASLT_POINTER_MODE_DEVICE)
        return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "pointer mode %d", operation->pointer_mode);
    for (int i = 0; i < COUNT(operation->scales); i++)
        if (operation->scales[i]) return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "scaled matrices");
    *gemm =
        (Gemm){d.rows, d.columns, a.columns, batches, a.matrix, b.matrix, c.matrix, .d = d.matrix};
    cublasStatus_t status = gemm_check(gemm, operation->compute);
    return status ? status : describe_epilogue(gemm, operation);
}

static LtAlgorithm algorithm_with_id(int id) {
    int splits = gemm_algorithms[id].parts;
    return (LtAlgorithm){.id = id,
                         .splits = splits,
                         .reduction = splits > 1 ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE
                                                 : CUBLASLT_REDUCTION_SCHEME_NONE};
}

static cublasLtMatmulAlgo_t opaque_algorithm(int id) {
    LtAlgorithm algorithm = algorithm_with_id(id);
    cublasLtMatmulAlgo_t opaque = {{0}};
    memcpy(&opaque, &algorithm, sizeof algorithm);
    return opaque;
}

// Negative for anything that the heuristic or AlgoInit could not have made.
static int id_of(const cublasLtMatmulAlgo_t *opaque) {
    LtAlgorithm given;
    memcpy(&given, opaque, sizeof given);
    if (given.id < 0 || given.id >= GEMM_ALGORITHMS) return -1;
    LtAlgorithm known = algorithm_with_id(given.id);
    return given.splits == known.splits && given.reduction == known.reduction ? given.id : -1;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t wishes, int requested,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *returned) {
    Gemm gemm;
    cublasStatus_t status =
        describe(&gemm, handle, (void *)operation, (const void *[]){a, b, c, d});
    if (status) return status;
    const LtPreference *preference = (void *)wishes;
    if (!preference || requested <= 0 || !results || !returned) return CUBLAS_STATUS_INVALID_VALUE;
    bool may_split = preference->reduction_mask & CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    size_t limit = may_split ? preference->max_workspace_bytes : 0;
    bool limited = preference->search_mode == CUBLASLT_SEARCH_LIMITED_BY_ALGO_ID;
    int first = limited ? id_of(&results[0].algo) : gemm_default_algorithm(&gemm, limit);
    if (first < 0) return CUBLAS_STATUS_INVALID_VALUE;
    *returned = 0;
    for (int rank = 0; rank < (limited ? 1 : GEMM_ALGORITHMS) && *returned < requested; rank++) {
        int id = (first + rank) % GEMM_ALGORITHMS;
        size_t bytes = gemm_workspace(&gemm, id);
        if (bytes > limit) continue;
        results[(*returned)++] = (cublasLtMatmulHeuristicResult_t){
            .algo = opaque_algorithm(id), .workspaceSize = bytes, .wavesCount = 1};
    }
    for (int i = *returned; i < requested; i++) results[i].state = CUBLAS_STATUS_NOT_SUPPORTED;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t handle, cublasComputeType_t compute,
                                      cudaDataType_t scale, cudaDataType_t a, cudaDataType_t b,
                                      cudaDataType_t c, cudaDataType_t d, int id,
                                      cublasLtMatmulAlgo_t *algo) {
    if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!algo || id < 0 || id >= GEMM_ALGORITHMS || !element_size(scale))
        return CUBLAS_STATUS_INVALID_VALUE;
    *algo = opaque_algorithm(id);
    return gemm_check(&(Gemm){.a.type = a, .b.type = b, .c.type = c, .d.type = d}, compute);
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result) {
    Gemm gemm;
    cublasStatus_t status =
        describe(&gemm, handle, (void *)operation, (const void *[]){a, b, c, d});
    if (status) return status;
    if (!algo || !result) return CUBLAS_STATUS_INVALID_VALUE;
    int id = id_of(algo);
    if (id < 0) return CUBLAS_STATUS_NOT_SUPPORTED;
    result->state = CUBLAS_STATUS_SUCCESS; // its `algo` is never written
    result->workspaceSize = gemm_workspace(&gemm, id);
    result->wavesCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                 cublasLtMatmulAlgoCapAttributes_t name,
                                                 void *value, size_t size, size_t *written) {
    const uint64_t flags = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
    if (name != CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS)
        return refuse(CUBLAS_STATUS_NOT_SUPPORTED, "attribute %d in %s", name, __func__);
    if (!algo || id_of(algo) < 0) return CUBLAS_STATUS_INVALID_VALUE;
    return lt_answer(&flags, sizeof flags, value, size, written);
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspace_bytes, cudaStream_t stream) {
    const LtOperation *operation = (void *)descriptor;
    Gemm gemm;
    cublasStatus_t status = describe(&gemm, handle, operation,
                                     (const void *[]){a_layout, b_layout, c_layout, d_layout});
    if (status) return status;
    if (!workspace) workspace_bytes = 0;
    int id = algo ? id_of(algo) : gemm_default_algorithm(&gemm, workspace_bytes);
    bool lacks_bias = (operation->epilogue & CUBLASLT_EPILOGUE_BIAS) && !operation->bias;
    if (!alpha || !beta || lacks_bias || id < 0 || gemm_workspace(&gemm, id) > workspace_bytes)
        return CUBLAS_STATUS_INVALID_VALUE;
    gemm.a.data = a;
    gemm.b.data = b;
    gemm.c.data = c;
    gemm.d.data = d;
    gemm.blend = blend_at(alpha, beta, operation->scale_type,
                          operation->pointer_mode == CUBLASLT_POINTER_MODE_DEVICE);
    return gemm_launch(&gemm, gemm_algorithms[id], (Lane){stream, workspace, workspace_bytes})
               ? CUBLAS_STATUS_EXECUTION_FAILED
               : CUBLAS_STATUS_SUCCESS;
}

// The handle holds nothing, so a cuBLAS handle serves as one, as documented.
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    if (!handle) return CUBLAS_STATUS_INVALID_VALUE;
    if (!device_start()) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = malloc(1);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void) {
    return blas_version();
}

size_t cublasLtGetCudartVersion(void) {
    return blas_cudart_version();
}

cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int *value) {
    return blas_property(type, value);
}

const char *cublasLtGetStatusName(cublasStatus_t status) {
    return blas_status_name(status);
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
    return blas_status_name(status);
}
