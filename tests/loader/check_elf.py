"""What the library exports and needs, as TAP. Usage: check_elf.py LIBRARY DRIVER.

Whatever a preload exports or needs displaces the program's own, in every child process too.
"""

import re
import subprocess
import sys

LOADER_HOOKS = {"dlsym", "dlopen", "dlmopen"}
OTHERS = {"__asan_default_options"}
ALLOCATOR_HOOKS = {"cgshim_api_table", "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"}
GLIBC_FLOOR = (2, 34)
FORBIDDEN_IMPORTS = {"exit", "_exit", "abort", "__assert_fail", "printf", "puts", "stdout"}


def read(path, *options):
    return subprocess.check_output(["readelf", "--wide", *options, path], text=True)


def symbols(path, defined):
    rows = (line.split() for line in read(path, "--dyn-syms").splitlines())
    return {
        row[7].partition("@")[0]
        for row in rows
        if len(row) > 7 and row[4] in ("GLOBAL", "WEAK") and (row[6] != "UND") == defined
    }


def problems(library, driver):
    """For each property, whatever goes against it."""
    exports = symbols(library, defined=True)
    launches = {name for name in symbols(driver, defined=True) if name.startswith("cuLaunch")}
    needed = set(re.findall(r"\(NEEDED\).*\[(.+)\]", read(library, "--dynamic")))
    versions = re.findall(r"Name: GLIBC_([\d.]+)", read(library, "--version-info"))
    stack = re.search(r"GNU_STACK.* (RW.) ", read(library, "--program-headers"))
    return {
        "it exports the loader hooks and every launch": (LOADER_HOOKS | launches) - exports,
        "it exports what allocators report to": ALLOCATOR_HOOKS - exports,
        "it exports nothing else but functions of the driver and CUPTI": {
            name
            for name in exports - LOADER_HOOKS - ALLOCATOR_HOOKS - OTHERS
            if not re.match("cu(pti)?[A-Z]", name)
        },
        "it needs only libc": (needed - {"ld-linux-aarch64.so.1"}) ^ {"libc.so.6"},
        "it runs on glibc 2.34": {
            version for version in versions if tuple(map(int, version.split("."))) > GLIBC_FLOOR
        },
        "it cannot exit or print": symbols(library, defined=False) & FORBIDDEN_IMPORTS,
        "it asks for no executable stack": set() if stack and stack[1] == "RW " else {"GNU_STACK"},
    }


if __name__ == "__main__":
    results = problems(*sys.argv[1:])
    print(f"1..{len(results)}")
    for number, (name, against) in enumerate(results.items(), 1):
        verdict = "not ok" if against else "ok"
        print(f"{verdict} {number} - {name}", *sorted(against), sep=": ")
    sys.exit(any(results.values()))
