"""Time whole processes."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

OVERREAD = [sys.executable, "-m", "overread"]
GENERATE = [sys.executable, Path(__file__).with_name("generate.py")]


def timed(command, expect=(0,)):
    """Wall seconds and peak memory in MB."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in expect:
        sys.exit(f"{command} exited with {process.returncode}")
    return time.perf_counter() - started, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def side_by_side(commands, store, repeats):
    """Each command's median time and highest memory, taking turns so that a busy machine slows all alike."""
    samples = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            shutil.rmtree(store, ignore_errors=True)
            samples[name].append(timed(command))
    return {name: (median(s for s, _ in runs), max(m for _, m in runs)) for name, runs in samples.items()}
