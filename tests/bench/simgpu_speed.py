"""How many thread-instructions a second simgpu runs on PyTorch's kernels, beside its CPU code."""

import json
import tempfile
from pathlib import Path

from figures import Target, heading, row
from harness import sim

CASES = {
    "elementwise": "F.gelu(x * x + x)",
    "reduction": "x.sum(1), x.softmax(1)",
    "sort": "x[:256].sort()",
    "atomics": "x.new_zeros(16, 1024).index_add_(0, torch.arange(1024, device=x.device) % 16, x)",
    "attention": "F.scaled_dot_product_attention(*[x[:64].half().view(1, 2, 512, 64)] * 3)",
}
# The first round loads and decodes the kernels, and the second is timed.
PROGRAM = """
import time, torch, torch.nn.functional as F
for device in "cpu", "cuda":
    x = torch.randn(1024, 1024).to(device)
    for _ in range(2):
        start = time.process_time()
        {}
        torch.cuda.synchronize()
    print(time.process_time() - start)
"""

heading("PyTorch's CPU", "simgpu", "speed")
for name, statement in CASES.items():
    with tempfile.TemporaryDirectory() as folder:
        cost = Path(folder, "cost.jsonl")
        result = sim("python", "-c", PROGRAM.format(statement), flags=["--cost", cost])
        millions = sum(json.loads(line)["instructions"] for line in cost.read_text().splitlines()) / 2e6
    native, simulated = map(float, result.stdout.split())
    speed = Target(millions / simulated, 100, "M/s", is_floor=True)
    row(f"{name}, {millions:.0f} M instructions", 1e3 * native, 1e3 * simulated, "ms", speed)
