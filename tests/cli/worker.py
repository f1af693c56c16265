"""A process that launches 90 kernels at each line of its input, or leaves by `_exit` if told to.

    worker.py [START_METHOD]

With a start method, it has two `multiprocessing` workers do that once each, and prints their ids.
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path

from launch_kernels import launch

KERNELS = ("stir", "twist", "twist")


def work_until_on_record():
    launch(KERNELS)
    deadline = time.monotonic() + 60
    wanted = (f'"pid": {os.getpid()},', '"launches": 90,')
    while time.monotonic() < deadline:
        texts = [path.read_text() for path in Path().iterdir()]
        if any(all(part in text for part in wanted) for text in texts):
            return
        time.sleep(0.01)


def run_workers(method):
    for _ in range(2):
        worker = multiprocessing.get_context(method).Process(target=work_until_on_record)
        worker.start()
        worker.join()
        print(worker.pid, flush=True)


def serve():
    for line in sys.stdin:
        if line.strip() == "_exit":
            os._exit(0)
        print(launch(KERNELS), flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_workers(sys.argv[1])
    else:
        serve()
