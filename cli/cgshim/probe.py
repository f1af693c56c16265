"""Asks the CUDA driver about itself, and prints JSON. Run apart, since a bad driver may crash."""

from __future__ import annotations

import ctypes
import json


def _error_name(driver: ctypes.CDLL, code: int) -> str:
    name = ctypes.c_char_p()
    if hasattr(driver, "cuGetErrorName"):
        driver.cuGetErrorName(code, ctypes.byref(name))
    return name.value.decode() if name.value else f"error {code}"


def _device_name(driver: ctypes.CDLL, ordinal: int) -> str:
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    driver.cuDeviceGet(ctypes.byref(device), ordinal)
    driver.cuDeviceGetName(name, len(name), device)
    return name.value.decode(errors="replace")


def probe() -> dict[str, object]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        return {"error": str(error)}
    version, devices = ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if code := driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(devices)):
        return {"version": version.value, "error": _error_name(driver, code)}
    names = [_device_name(driver, ordinal) for ordinal in range(devices.value)]
    return {"version": version.value, "devices": names}


if __name__ == "__main__":
    print(json.dumps(probe()))
