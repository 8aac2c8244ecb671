"""Run each benchmark in a process of its own, so that none inherits another's memory or site."""

import pkgutil
import subprocess
import sys

import bench

available = sorted({module.name for module in pkgutil.iter_modules(bench.__path__)} - {"__main__", "harness"})
if unknown := set(sys.argv[1:]) - set(available):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(available)}.")
failed = []
for name in sys.argv[1:] or available:
    print(f"\n== {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"bench.{name}"]).returncode:
        failed.append(name)
sys.exit(f"\nThese did not finish: {', '.join(failed)}" if failed else 0)
