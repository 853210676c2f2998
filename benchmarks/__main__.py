"""Run every benchmark, or those named, and print the tables of the page: python -m benchmarks [NAME ...]"""

import os
import platform
import sqlite3
import subprocess
import sys

SECTIONS = {
    "Against peers": ("core", "cli"),
    "Hooks and the relay": ("hook", "relay"),
    "Large calls": ("large",),
    "Scale": ("waiting", "burst", "store", "policy"),
    "PostgreSQL": ("postgres",),
}

names = [name for section in SECTIONS.values() for name in section]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"There is no benchmark {unknown.pop()}. There are: {', '.join(names)}.")
versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
print(f"{versions}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores")
failures = 0
for title, section in SECTIONS.items():
    if chosen := [name for name in section if name in (sys.argv[1:] or names)]:
        heading = ", ".join(f"`{name}`" for name in chosen)
        print(f"\n## {title}\n\n| {heading} | Result | Target |\n|---|---|---|", flush=True)
    for name in chosen:
        failures += bool(subprocess.run([sys.executable, "-m", f"benchmarks.bench_{name}"]).returncode)
sys.exit(failures)
