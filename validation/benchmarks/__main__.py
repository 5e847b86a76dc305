"""Run the workloads whose names contain any of the arguments, or all of them."""

import importlib
import pkgutil
import sys

from validation import benchmarks
from validation.benchmarks.harness import WORKLOADS

for module in pkgutil.iter_modules(benchmarks.__path__):
    if not module.name.startswith("_"):
        importlib.import_module(f"{benchmarks.__name__}.{module.name}")

chosen = [name for name in WORKLOADS if any(part in name for part in sys.argv[1:] or [""])]
if not chosen:
    sys.exit(f"No such workload. Choose from: {', '.join(WORKLOADS)}")
missed = 0
for name in chosen:
    print(f"# {name}", flush=True)
    for line in WORKLOADS[name]():
        print(line, flush=True)
        missed += not line.met
print(f"Targets missed: {missed}")
sys.exit(bool(missed))
