"""Run benchmarks, each in a process of its own: python -m benchmarks [NAME ...]"""

import os
import subprocess
import sys
import time

SPEED = [
    "tracker",
    "signal_tracker",
    "omp",
    "peak",
    "dictionary",
    "monitor_speed",
    "applications",
    "directions",
    "service",
    "service_load",
    "cost",
    "client",
    "mqtt",
    "command_line",
    "reading",
    "compiling",
    "cluster",
]
ACCURACY = [
    "laws",
    "dictionary_recovery",
    "dictionary_ecg",
    "monitor",
    "monitor_plants",
    "locate",
    "soak",
]


def main(names):
    failed = []
    for name in names or SPEED + ACCURACY:
        print(f"\n## {name}", flush=True)
        started = time.monotonic()
        command = [sys.executable, "-m", f"benchmarks.{name}"]
        if subprocess.run(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).returncode:
            failed.append(name)
        print(f"\n({time.monotonic() - started:.0f} s)", flush=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
