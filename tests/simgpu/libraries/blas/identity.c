#include "identity.h"

#include "../common/support.h"

int blas_version(void) {
    return library_major() == 12 ? 120902 : 130100;
}

int blas_cudart_version(void) {
    return library_major() == 12 ? 12090 : 13000;
}

cublasStatus_t blas_property(libraryPropertyType type, int *value) {
    return version_property(blas_version(), type, value) ? CUBLAS_STATUS_SUCCESS
                                                         : CUBLAS_STATUS_INVALID_VALUE;
}

const char *blas_status_name(cublasStatus_t status) {
    switch (status) {
        NAME_CASE(CUBLAS_STATUS_SUCCESS);
        NAME_CASE(CUBLAS_STATUS_NOT_INITIALIZED);
        NAME_CASE(CUBLAS_STATUS_ALLOC_FAILED);
        NAME_CASE(CUBLAS_STATUS_INVALID_VALUE);
        NAME_CASE(CUBLAS_STATUS_EXECUTION_FAILED);
        NAME_CASE(CUBLAS_STATUS_NOT_SUPPORTED);
    default: return "<unknown cuBLAS status>";
    }
}
