"""`detshim scan`: which code it judges, what it reads, and how it refuses."""

import os
import random
import struct
import zipfile

import pytest
from binary.toolkit import compile_text, nvcc, scan, statuses
from harness import CUDA_HOME, DETSHIM, run

SOURCE = """
extern "C" __global__ void counts(int *n) { atomicAdd(n, 1); }
namespace mine { template <typename T> __global__ void splat(T *sum, T x) { atomicAdd(sum, x); } }
template __global__ void mine::splat(float *, float);
template __global__ void mine::splat(double *, double);
"""
SPLAT = "_ZN4mine5splatIfEEvPT_S1_"
WITH_PTX = {"counts": "clean", SPLAT: "ordered", SPLAT.replace("If", "Id"): "ordered"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scan")


@pytest.fixture(scope="module")
def library(folder):
    return compile_text(folder, "libmine.so", SOURCE, "-arch=sm_80", "-cudart", "none")


@pytest.fixture(scope="module")
def ptx(folder):
    return compile_text(folder, "mine.ptx", SOURCE, "-arch=compute_80")


@pytest.fixture(scope="module")
def cubin(folder, ptx):
    return nvcc(ptx, folder / "mine.cubin", "-cubin", "-arch=sm_80")


@pytest.fixture(scope="module")
def fatbin(folder, ptx):
    return nvcc(ptx, folder / "mine.fatbin", "-fatbin", "-arch=sm_80")


def command(*arguments, **options):
    return run(DETSHIM, "scan", *arguments, check=False, **options)


@pytest.mark.parametrize("mode", ["none", "speed", "size"])
def test_each_compression(tmp_path, ptx, mode):
    flags = ["-fatbin", "-arch=sm_80", f"--compress-mode={mode}", "-Xfatbin", "-compress-all"]
    assert statuses(nvcc(ptx, tmp_path / "packed.fatbin", *flags)) == WITH_PTX


def test_each_container(tmp_path, library, ptx):
    assert statuses(library) == statuses(ptx) == WITH_PTX
    relocatable = compile_text(tmp_path, "mine.o", SOURCE, "-arch=sm_80", "-rdc=true")
    run("ar", "rc", tmp_path / "mine.a", relocatable)
    assert statuses(tmp_path / "mine.a") == WITH_PTX


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("zip64", [False, True])
def test_a_wheel(tmp_path, monkeypatch, library, compression, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    with zipfile.ZipFile(wheel := tmp_path / "mine.whl", "w", compression) as archive:
        archive.writestr("mine/__init__.py", "print()\n" * 100_000)
        archive.writestr("mine/empty", "")
        archive.write(library, "mine/_C.so")
    assert statuses(wheel) == WITH_PTX
    assert scan(wheel)["counts"]["file"] == f"{wheel}(mine/_C.so)"


def test_a_folder_skips_foreign_files_and_reads_each_once(tmp_path, library):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "libmine.so.1").write_bytes(library.read_bytes())
    (tmp_path / "libmine.so").symlink_to("deep/libmine.so.1")
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "notes.txt").write_text("hello")
    os.mkfifo(tmp_path / "pipe")
    result = command(tmp_path)
    assert (result.status, result.stderr) == (0, "")
    assert result.stdout.endswith("SUMMARY: detshim: PASS: 3 kernels: 1 clean, 2 ordered\n")


def test_families_have_readable_names_and_advice(cubin):
    result = command(cubin)
    assert result.status == 1
    assert f"{cubin} on sm_80: 3 kernels: 1 clean, 2 unordered\n" in result.stdout
    assert "    2  mine::splat\n" in result.stdout
    assert "TORCH_CUDA_ARCH_LIST=8.0+PTX" in result.stdout


def test_ptx_off(library):
    assert statuses(library, ptx="off")[SPLAT] == "unordered"
    assert statuses("--arch", "sm_120", library, ptx="off") == dict.fromkeys(WITH_PTX, "unordered") | {
        "counts": "unknown"
    }


@pytest.mark.parametrize(
    ("arch", "status"),
    [("sm_80", "clean"), ("8.9", "clean"), ("sm_75", "unknown"), ("90", "unknown"), ("sm_130", "unknown")],
)
def test_a_cubin_runs_only_on_its_own_major_version(cubin, arch, status):
    assert statuses("--arch", arch, cubin)["counts"] == status


def test_an_unknown_architecture_is_incomplete(ptx):
    result = command("--arch", "sm_130", ptx)
    assert result.status == 3
    assert "unknown architecture" in result.stdout


def test_the_code_that_would_run_is_the_one_judged(tmp_path):
    source = """extern "C" __global__ void varies(int *n) {
        #if __CUDA_ARCH__ == 860 || defined(__CUDA_ARCH_FEAT_SM90_ALL) || __CUDA_ARCH__ == 1000
            atomicExch(n, threadIdx.x);
        #endif
    }"""
    codes = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in ("80", "86", "90", "90a", "100f")]
    built = compile_text(
        tmp_path, "varies.fatbin", source, *codes, "-gencode=arch=compute_75,code=compute_75"
    )
    found = {arch: statuses("--arch", arch, built)["varies"] for arch in (75, 80, 86, 89, 90, 103, 120)}
    assert [arch for arch in found if found[arch] != "clean"] == [86, 89, 90, 103]


def test_kernels_for_other_gpus_are_left_out(tmp_path, fatbin):
    source = 'extern "C" __global__ void newer() {}'
    newer = compile_text(tmp_path, "newer.fatbin", source, "-arch=sm_90a")
    (both := tmp_path / "both").write_bytes(fatbin.read_bytes() + newer.read_bytes())
    assert statuses("--arch", "sm_80", both) == WITH_PTX
    assert statuses("--arch", "sm_90", both) == WITH_PTX | {"newer": "clean"}
    assert "Left out: 1 with no code" in command("--arch", "sm_80", both).stdout


def test_ptx_that_is_a_stub_is_refused(tmp_path):
    source = """extern "C" __global__ void newer(float *sum) {
        #if __CUDA_ARCH__ >= 900
            atomicAdd(sum, threadIdx.x);
        #endif
    }"""
    codes = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_80,code=compute_80"]
    record = scan(compile_text(tmp_path, "stub.fatbin", source, *codes))["newer"]
    assert record["status"] == "unordered"
    assert "stub" in record["advice"]


CALLS = """
#include <cassert>
#include <cstdio>
__device__ __noinline__ void add(float *x) { atomicAdd(x, 1.5f); }
__device__ __noinline__ void pass_on(float *x) { add(x); }
__device__ __noinline__ void set(float *x) { *x = 1; }
__device__ void (*table[])(float *) = {set, add};
extern "C" __global__ void unordered_deep(float *x) { pass_on(x); }
extern "C" __global__ void unordered_by_pointer(float *x, int i) { table[i](x); }
extern "C" __global__ void clean_call(float *x) { assert(x); printf("hello"); set(x); }
#ifdef __CUDACC_RDC__
extern __device__ void elsewhere(float *);
extern "C" __global__ void unknown_call(float *x) { elsewhere(x); }
#endif
"""


@pytest.mark.parametrize("flags", [[], ["-G"], ["-rdc=true"]], ids=str)
@pytest.mark.parametrize("arch", [75, 120])
def test_calls_are_followed(tmp_path, arch, flags):
    found = statuses(compile_text(tmp_path, "calls.cubin", CALLS, f"-arch=sm_{arch}", *flags), ptx="off")
    assert len(found) >= 3
    assert {name: status for name, status in found.items() if not name.startswith(status)} == {}


def test_linked_code_is_judged_whole(tmp_path):
    """nvlink makes what cuLinkComplete does: one cubin, with the callee from another file."""
    divides = "__device__ long {}(long a, long b) {{ return a / b; }}"  # each file gets its own helper
    caller = compile_text(tmp_path, "a.cubin", CALLS + divides.format("one"), "-arch=sm_90", "-rdc=true")
    source = divides.format("other") + "__device__ long one(long, long);"
    source += "__device__ void elsewhere(float *x) { atomicExch(x, one(x[1], other(x[2], x[3]))); }"
    callee = compile_text(tmp_path, "b.cubin", source, "-arch=sm_90", "-rdc=true")
    run(CUDA_HOME / "bin" / "nvlink", "-arch=sm_90", caller, callee, "-o", tmp_path / "linked.cubin")
    found = scan(tmp_path / "linked.cubin")
    assert found["unknown_call"]["reason"] == "an atomic exchange"
    assert found["clean_call"]["status"] == "clean"


def test_a_namesake_of_a_reviewed_kernel_is_not_excused(tmp_path):
    kernel = "template <int> __global__ void reduce_kernel(int *n) { n[atomicAdd(n, 1)] = threadIdx.x; }"
    source = f"{kernel} namespace mine::at::native {{ {kernel} }}"
    source += "void *kept[] = {(void *)reduce_kernel<1>, (void *)mine::at::native::reduce_kernel<1>};"
    assert list(statuses(compile_text(tmp_path, "same.ptx", source)).values()) == ["unordered"] * 2


def test_a_reviewed_kernel_is_excused_only_for_its_reason(tmp_path):
    source = """namespace at::native { template <int> __global__ void reduce_kernel(int *n, float *x) {
        if (atomicAdd(n, 1) == 7) atomicExch(x, threadIdx.x); } }
        void *kept = (void *)at::native::reduce_kernel<1>;"""
    (record,) = scan(compile_text(tmp_path, "changed.ptx", source)).values()
    assert record["reason"] == "an atomic exchange"


def test_an_instruction_from_the_future_is_unknown(tmp_path, ptx):
    (tmp_path / "new.ptx").write_text(ptx.read_text().replace("ret;", "teleport.f32; ret;"))
    assert statuses(tmp_path / "new.ptx")["counts"] == "unknown"


def test_lto_ir_alone_does_not_pass(tmp_path):
    result = command(
        compile_text(tmp_path, "lto.fatbin", SOURCE, "-rdc=true", "-gencode=arch=compute_80,code=lto_80")
    )
    assert result.status == 3 and "only intermediate code" in result.stderr


def test_saved_ptx_assembles(tmp_path, library):
    assert command("--save-ptx", tmp_path / "saved", library).status == 0
    saved = sorted((tmp_path / "saved").iterdir())
    assert len(saved) == 2
    for path in saved:
        nvcc(path, tmp_path / "out.cubin", "-cubin", "-arch=sm_80")


def assert_refused(path, words=""):
    result = command(path, timeout=60)
    assert result.status == 2, result.stdout
    assert result.stderr.startswith(f"detshim: scan: {path}")
    assert words in result.stderr
    assert "PASS" not in result.stdout


@pytest.mark.parametrize("kind", ["library", "cubin", "fatbin", "ptx"])
def test_truncated_files(request, tmp_path, kind):
    whole = request.getfixturevalue(kind).read_bytes()
    for size in (3, 20, len(whole) * 2 // 5, len(whole) * 4 // 5):
        (tmp_path / "cut").write_bytes(whole[:size])
        assert_refused(tmp_path / "cut")


def test_foreign_files(tmp_path):
    (tmp_path / "noise").write_bytes(random.Random(1).randbytes(100_000))
    (tmp_path / "empty").touch()
    (tmp_path / "cut.whl").write_bytes(b"PK\3\4" + bytes(100))
    assert_refused(tmp_path / "noise", "is not a wheel, library")
    assert_refused(tmp_path / "empty", "is empty")
    assert_refused(tmp_path / "cut.whl", "truncated")
    assert_refused(tmp_path / "missing", "No such file")
    assert_refused("/bin/sh", "holds no CUDA code")
    assert_refused("/dev/zero", "not a file")


def test_oversized_claims(tmp_path, ptx):
    packed = nvcc(
        ptx, tmp_path / "p.fatbin", "-fatbin", "-arch=compute_80", "--compress-mode=size"
    ).read_bytes()
    for offset in (8, 16 + 8, 16 + 56):  # the fatbin's size; its entry's; that entry's once unpacked
        (tmp_path / "huge").write_bytes(packed[:offset] + struct.pack("<Q", 1 << 60) + packed[offset + 8 :])
        assert_refused(tmp_path / "huge", "damaged")


@pytest.mark.parametrize("arguments", [[], ["--arch"], ["--arch", "hopper", "x"], ["--bogus", "x"]])
def test_misuse(arguments):
    result = command(*arguments)
    assert result.status == 2
    assert "detshim scan [--arch sm_NN]" in result.stderr
