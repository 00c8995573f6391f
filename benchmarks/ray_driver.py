"""The CPU time that an audit takes in the process that starts it, with and without Ray's workers.

python benchmarks/ray_driver.py INPUT [--pages PAGES]

It uses the cluster at RAY_ADDRESS, or starts a local one. Ray probes cloud metadata addresses as it starts.
"""

import argparse
import logging
import tempfile
import time
from contextlib import nullcontext
from unittest.mock import patch

import ray

import overread

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("input")
parser.add_argument("--pages")
options = parser.parse_args()

ray.init(log_to_driver=False, logging_level=logging.ERROR, include_dashboard=False)
SETUPS = {
    "no Ray": ("local", nullcontext()),
    "Ray, store not shared": ("ray", patch("overread.core.executors._every_node_shares", return_value=False)),
    "Ray, store shared": ("ray", nullcontext()),
}
for name, (executor, circumstances) in SETUPS.items():
    for _ in ("warming up", "measured"):
        with circumstances, tempfile.TemporaryDirectory() as store:
            started, cpu_before = time.perf_counter(), time.process_time()
            overread.audit(options.input, options.pages, store=store, executor=executor)
            seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_before
    print(f"{name:24}{seconds:7.1f} s, of the driver's CPU {cpu:5.1f} s", flush=True)
