// What cuBLASLt's opaque descriptors hold. Each field has the type of its documented attribute.
#pragma once

#include <cublasLt.h>

typedef struct {
    uint32_t type;
    int32_t order, batch_count;
    uint32_t batch_mode;
    uint64_t rows, columns;
    int64_t leading, batch_stride;
} LtLayout;

typedef struct {
    int32_t compute, scale_type, pointer_mode, transpose_a, transpose_b, bias_type, sm_count_target;
    uint32_t epilogue;
    const void *bias;
    int64_t bias_batch_stride;
    const void *auxiliary;
    int64_t auxiliary_leading, auxiliary_batch_stride;
    int8_t fast_accumulation; // matters only to fp8
    const void *scales[5];    // for fp8 too, and so null: of A, B, C and D, and D's maximum
} LtOperation;

typedef struct {
    uint32_t search_mode, reduction_mask, alignment[4];
    uint64_t max_workspace_bytes;
} LtPreference;

typedef struct {
    int32_t id, splits;
    uint32_t reduction;
    uint32_t tile, stages, swizzling, option; // all "undefined" here, which is 0
    uint16_t inner_shape, cluster_shape;
} LtAlgorithm;

// Answers any GetAttribute call with what is held. A `size` of 0 asks for the size.
cublasStatus_t lt_answer(const void *held, size_t held_size, void *value, size_t size,
                         size_t *written);
