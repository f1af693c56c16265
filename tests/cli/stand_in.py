"""Stands in for a CUDA program under a faulty library. It reads the knobs as the library does.

    stand_in.py FAULT [SYMPTOM]

FAULT is an expression over the names in `state`, and says whether this run goes wrong.
"""

import fnmatch
import json
import os
import sys
import time

KERNELS = [f"kernel{number}" for number in range(12)]


def count_run():
    with open("runs", "a") as file:
        file.write(".")
        return file.tell()


mode = os.environ.get("CGSHIM_MODE", "auto")
loaded = "LD_PRELOAD" in os.environ
holding = loaded and mode not in ("observe", "off")
excluded = os.environ.get("CGSHIM_EXCLUDE", "").split(",")
state = {
    "run": count_run(),
    "mode": mode,
    "loaded": loaded,
    "holding": holding,
    "graphs": holding and mode != "direct",
    "shortcuts": holding and os.environ.get("CGSHIM_SHORTCUTS") != "off",
    "copies": holding and os.environ.get("CGSHIM_REALIGN") == "copy",
    "held": lambda number: not any(fnmatch.fnmatchcase(f"kernel{number}", g) for g in excluded),
}

if loaded and (dump := os.environ.get("CGSHIM_DUMP")):
    with open(dump.replace("%p", str(os.getpid())), "w") as file:
        for name in KERNELS:
            print(json.dumps({"event": "kernel", "kernel": name, "symbol": name}), file=file)

symptom = (*sys.argv, "output")[2] if eval(sys.argv[1], state) else None
if symptom == "status":
    sys.exit(7)
if symptom == "crash":
    os.kill(os.getpid(), 9)
if symptom == "hang":
    time.sleep(600)
if symptom != "no file":
    with open("result", "w") as file:
        file.write("wrong" if symptom == "file" else "right")
print("wrong" if symptom == "output" else "right")
