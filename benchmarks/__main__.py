"""Run every benchmark, or those named: python -m benchmarks [NAME ...]"""

import os
import platform
import subprocess
import sys
from pathlib import Path

names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"There is no benchmark {unknown.pop()}. There are: {', '.join(names)}.")
print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
failures = 0
for name in sys.argv[1:] or names:
    print(f"\n## {name}", flush=True)
    failures += bool(subprocess.run([sys.executable, "-m", f"benchmarks.bench_{name}"]).returncode)
sys.exit(failures)
