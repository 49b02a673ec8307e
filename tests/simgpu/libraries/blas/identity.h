// The version and the status names that cuBLAS and cuBLASLt both report.
#pragma once

#include <cublas_api.h>

// As major * 10000 + minor * 100 + patch; the major is that of this library's soname.
int blas_version(void);
int blas_cudart_version(void);
cublasStatus_t blas_property(libraryPropertyType type, int *value);
const char *blas_status_name(cublasStatus_t status);
