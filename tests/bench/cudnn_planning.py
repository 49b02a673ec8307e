"""What the shim adds to choosing a plan for a new convolution, on NVIDIA's cuDNN with no GPU."""

import sys

from figures import heading, row
from harness import CUDA_LIB, SCRIPTS, run

CLIENT = f"""
import time
from backend import Backend, load_cudnn, sweep
backend = Backend(load_cudnn("{CUDA_LIB}/libcudnn.so.9"), arch=80)
problems = [problem for arch, problem in sweep() if arch == 80]
def choose(problem):
    configs = backend.configs(backend.graph(problem))
    backend.destroy(*filter(None, [next(filter(None, map(backend.plan, configs)), None)]), *configs)
choose(problems[0])
start = time.process_time()
for problem in problems * 3:
    choose(problem)
print((time.process_time() - start) * 1000 / (3 * len(problems)))
"""

plain, shimmed = (
    float(run(sys.executable, "-c", CLIENT, shim=shim, cwd=SCRIPTS / "libraries").stdout)
    for shim in (False, True)
)
heading("no shim")
row("CPU time to plan a new convolution", plain, shimmed, "ms")
