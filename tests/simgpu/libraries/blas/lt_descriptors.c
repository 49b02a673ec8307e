#include "lt_descriptors.h"

#include "../common/support.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int name;
    size_t offset, size;
} Attribute;

#define FIELD(Type, field, name)                                                                   \
    { name, offsetof(Type, field), sizeof((Type *)0)->field }
#define LAYOUT(field, name) FIELD(LtLayout, field, CUBLASLT_MATRIX_LAYOUT_##name)
#define OPERATION(field, name) FIELD(LtOperation, field, CUBLASLT_MATMUL_DESC_##name)
#define PREFERENCE(field, name) FIELD(LtPreference, field, CUBLASLT_MATMUL_PREF_##name)
#define ALGORITHM(field, name) FIELD(LtAlgorithm, field, CUBLASLT_ALGO_CONFIG_##name)

static const Attribute layout_attributes[] = {
    LAYOUT(type, TYPE),
    LAYOUT(order, ORDER),
    LAYOUT(rows, ROWS),
    LAYOUT(columns, COLS),
    LAYOUT(leading, LD),
    LAYOUT(batch_count, BATCH_COUNT),
    LAYOUT(batch_stride, STRIDED_BATCH_OFFSET),
    LAYOUT(batch_mode, BATCH_MODE),
    {0},
};

static const Attribute operation_attributes[] = {
    OPERATION(compute, COMPUTE_TYPE),
    OPERATION(scale_type, SCALE_TYPE),
    OPERATION(pointer_mode, POINTER_MODE),
    OPERATION(transpose_a, TRANSA),
    OPERATION(transpose_b, TRANSB),
    OPERATION(epilogue, EPILOGUE),
    OPERATION(bias, BIAS_POINTER),
    OPERATION(bias_batch_stride, BIAS_BATCH_STRIDE),
    OPERATION(bias_type, BIAS_DATA_TYPE),
    OPERATION(sm_count_target, SM_COUNT_TARGET),
    OPERATION(fast_accumulation, FAST_ACCUM),
    OPERATION(auxiliary, EPILOGUE_AUX_POINTER),
    OPERATION(auxiliary_leading, EPILOGUE_AUX_LD),
    OPERATION(auxiliary_batch_stride, EPILOGUE_AUX_BATCH_STRIDE),
    OPERATION(scales[0], A_SCALE_POINTER),
    OPERATION(scales[1], B_SCALE_POINTER),
    OPERATION(scales[2], C_SCALE_POINTER),
    OPERATION(scales[3], D_SCALE_POINTER),
    OPERATION(scales[4], AMAX_D_POINTER),
    {0},
};

static const Attribute preference_attributes[] = {
    PREFERENCE(search_mode, SEARCH_MODE),
    PREFERENCE(max_workspace_bytes, MAX_WORKSPACE_BYTES),
    PREFERENCE(reduction_mask, REDUCTION_SCHEME_MASK),
    PREFERENCE(alignment[0], MIN_ALIGNMENT_A_BYTES),
    PREFERENCE(alignment[1], MIN_ALIGNMENT_B_BYTES),
    PREFERENCE(alignment[2], MIN_ALIGNMENT_C_BYTES),
    PREFERENCE(alignment[3], MIN_ALIGNMENT_D_BYTES),
    {0},
};

static const Attribute algorithm_attributes[] = {
    ALGORITHM(id, ID),
    ALGORITHM(splits, SPLITK_NUM),
    ALGORITHM(reduction, REDUCTION_SCHEME),
    ALGORITHM(tile, TILE_ID),
    ALGORITHM(stages, STAGES_ID),
    ALGORITHM(swizzling, CTA_SWIZZLING),
    ALGORITHM(option, CUSTOM_OPTION),
    ALGORITHM(inner_shape, INNER_SHAPE_ID),
    ALGORITHM(cluster_shape, CLUSTER_SHAPE_ID),
    {0},
};

static const Attribute *find(const Attribute *table, int name, const char *caller) {
    for (; table->size; table++)
        if (table->name == name) return table;
    refuse(0, "attribute %d in %s", name, caller);
    return NULL;
}

static cublasStatus_t set(const Attribute *attribute, void *object, const void *value,
                          size_t size) {
    if (!attribute) return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!object || !value || size != attribute->size) return CUBLAS_STATUS_INVALID_VALUE;
    memcpy((char *)object + attribute->offset, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_answer(const void *held, size_t held_size, void *value, size_t size,
                         size_t *written) {
    if (size ? !value || size != held_size : !written) return CUBLAS_STATUS_INVALID_VALUE;
    if (written) *written = held_size;
    if (size) memcpy(value, held, size);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t get(const Attribute *attribute, const void *object, void *value, size_t size,
                          size_t *written) {
    if (!attribute) return CUBLAS_STATUS_NOT_SUPPORTED;
    if (!object) return CUBLAS_STATUS_INVALID_VALUE;
    return lt_answer((const char *)object + attribute->offset, attribute->size, value, size,
                     written);
}

#define ACCESSORS(prefix, Writable, Readable, Name, table)                                         \
    cublasStatus_t prefix##SetAttribute(Writable object, Name name, const void *value,             \
                                        size_t size) {                                             \
        return set(find(table, name, __func__), object, value, size);                              \
    }                                                                                              \
    cublasStatus_t prefix##GetAttribute(Readable object, Name name, void *value, size_t size,      \
                                        size_t *written) {                                         \
        return get(find(table, name, __func__), object, value, size, written);                     \
    }

#define DESCRIPTOR(prefix, Name, table)                                                            \
    ACCESSORS(prefix, prefix##_t, prefix##_t, Name, table)                                         \
    cublasStatus_t prefix##Destroy(prefix##_t object) {                                            \
        free(object);                                                                              \
        return CUBLAS_STATUS_SUCCESS;                                                              \
    }

DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, layout_attributes)
DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, operation_attributes)
DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t, preference_attributes)
ACCESSORS(cublasLtMatmulAlgoConfig, cublasLtMatmulAlgo_t *, const cublasLtMatmulAlgo_t *,
          cublasLtMatmulAlgoConfigAttributes_t, algorithm_attributes)

static cublasStatus_t initialise(void *object, size_t room, const void *value, size_t size) {
    if (!object || room < size) return CUBLAS_STATUS_ALLOC_FAILED;
    memcpy(object, value, size);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
    LtLayout value = {
        .type = type, .batch_count = 1, .rows = rows, .columns = columns, .leading = leading};
    return initialise(layout, size, &value, sizeof value);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t operation, size_t size,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
    LtOperation value = {.compute = compute,
                         .scale_type = scale,
                         .bias_type = -1,
                         .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    return initialise(operation, size, &value, sizeof value);
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t preference,
                                                     size_t size) {
    LtPreference value = {.reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK,
                          .alignment = {256, 256, 256, 256}};
    return initialise(preference, size, &value, sizeof value);
}

// With no memory for the descriptor, its Init reports that.
#define CREATE(result, init)                                                                       \
    if (!(result)) return CUBLAS_STATUS_INVALID_VALUE;                                             \
    *(result) = calloc(1, sizeof **(result));                                                      \
    return init

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    CREATE(layout, cublasLtMatrixLayoutInit(*layout, type, rows, columns, leading));
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
    CREATE(operation, cublasLtMatmulDescInit(*operation, compute, scale));
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference) {
    CREATE(preference, cublasLtMatmulPreferenceInit(*preference));
}
