"""Prints the stand-in runtime's names and texts of errors, as NVIDIA's runtime gives them with no GPU.

Usage: errors.py REAL_LIBRARY
"""

import ctypes
import json
import sys

LAST_ERROR = 999  # cudaErrorUnknown

real = ctypes.CDLL(sys.argv[1])
print("#include <cuda_runtime_api.h>")
for name in ("cudaGetErrorName", "cudaGetErrorString"):
    describe = getattr(real, name)
    describe.restype = ctypes.c_char_p
    *texts, unknown = (json.dumps(describe(code).decode()) for code in range(LAST_ERROR + 2))
    print(f"const char *{name}(cudaError_t error) {{ switch ((int)error) {{")
    for code, text in enumerate(texts):
        if text != unknown:
            print(f"case {code}: return {text};")
    print(f"default: return {unknown}; }} }}")
