"""`nvidia-smi` for simulated GPUs. Like the real one, it prints what NVML tells it.

The stand-in's build packs this file and `__init__.py` into a program, so it may import nothing else of faultbox's.
"""

from __future__ import annotations

import argparse
import ctypes
import functools
import itertools
import os
import sys
import time
from typing import Any, Callable, NamedTuple, NoReturn

from . import stop

_MOST_PROCESSES = 1024
_INVALID_ARGUMENT, _NOT_FOUND = 2, 6  # Its exit codes.
_SM_CLOCK, _MEMORY_CLOCK = 1, 2


class _NvmlProcess(ctypes.Structure):
    _fields_ = (("pid", ctypes.c_uint), ("bytes", ctypes.c_ulonglong))


@functools.lru_cache(maxsize=None)
def _nvml() -> Any:
    return ctypes.CDLL(os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "libnvidia-ml.so.1"))


def _number(call: str, *arguments: Any) -> int:
    answer = ctypes.c_ulonglong()
    getattr(_nvml(), f"nvml{call}")(*arguments, ctypes.byref(answer))
    return answer.value


def _text(call: str, *arguments: Any) -> str:
    answer = ctypes.create_string_buffer(4096)
    getattr(_nvml(), f"nvml{call}")(*arguments, answer, len(answer))
    return answer.value.decode(errors="replace")


class ListedGpu:
    def __init__(self, index: int) -> None:
        self.index, self.handle = index, ctypes.c_void_p(_number("DeviceGetHandleByIndex", index))
        self.name, self.uuid = _text("DeviceGetName", self.handle), _text("DeviceGetUUID", self.handle)
        self.total, self.free, self.used = (size >> 20 for size in self._filled("MemoryInfo", ctypes.c_ulonglong * 3))
        self.busy, self.memory_busy = self._filled("UtilizationRates", ctypes.c_uint * 2)
        self.bus_id = self._filled("PciInfo_v3", ctypes.c_char * 68)[36:].rstrip(b"\0").decode()

    def _filled(self, what: str, shape: Any) -> Any:
        getattr(_nvml(), f"nvmlDeviceGet{what}")(self.handle, answer := shape())
        return answer

    def read(self, what: str, *arguments: int) -> int:
        return _number(f"DeviceGet{what}", self.handle, *arguments)

    def capability(self) -> str:
        major, minor = ctypes.c_int(), ctypes.c_int()
        _nvml().nvmlDeviceGetCudaComputeCapability(self.handle, ctypes.byref(major), ctypes.byref(minor))
        return f"{major.value}.{minor.value}"

    def users(self) -> list[GpuUser]:
        count, entries = ctypes.c_uint(_MOST_PROCESSES), (_NvmlProcess * _MOST_PROCESSES)()
        _nvml().nvmlDeviceGetComputeRunningProcesses(self.handle, ctypes.byref(count), entries)
        listed = entries[: count.value]
        return [GpuUser(self, one.pid, _text("SystemGetProcessName", one.pid), one.bytes >> 20) for one in listed]


class GpuUser(NamedTuple):
    gpu: ListedGpu
    pid: int
    name: str
    mib: int


class QueryField(NamedTuple):
    names: str  # The first is the heading, and the others mean the same.
    value: Callable[[Any], object]
    unit: str = ""


_GPU_FIELDS = (
    QueryField("timestamp", lambda gpu: time.strftime("%Y/%m/%d %H:%M:%S.") + f"{int(time.time() % 1 * 1000):03}"),
    QueryField("driver_version", lambda gpu: _text("SystemGetDriverVersion")),
    QueryField("count", lambda gpu: _number("DeviceGetCount")),
    QueryField("index", lambda gpu: gpu.index),
    QueryField("name gpu_name", lambda gpu: gpu.name),
    QueryField("uuid gpu_uuid", lambda gpu: gpu.uuid),
    QueryField("pci.bus_id gpu_bus_id", lambda gpu: gpu.bus_id),
    QueryField("compute_cap", ListedGpu.capability),
    QueryField("compute_mode", lambda gpu: "Default"),
    QueryField("persistence_mode", lambda gpu: "Enabled"),
    QueryField("display_active", lambda gpu: "Disabled"),
    QueryField("display_mode", lambda gpu: "Disabled"),
    QueryField("mig.mode.current", lambda gpu: "Disabled"),
    QueryField("ecc.mode.current", lambda gpu: "Enabled"),
    QueryField("pstate", lambda gpu: f"P{gpu.read('PerformanceState')}"),
    QueryField("memory.total", lambda gpu: gpu.total, "MiB"),
    QueryField("memory.reserved", lambda gpu: 0, "MiB"),
    QueryField("memory.used", lambda gpu: gpu.used, "MiB"),
    QueryField("memory.free", lambda gpu: gpu.free, "MiB"),
    QueryField("utilization.gpu", lambda gpu: gpu.busy, "%"),
    QueryField("utilization.memory", lambda gpu: gpu.memory_busy, "%"),
    QueryField("temperature.gpu", lambda gpu: gpu.read("Temperature", 0)),
    QueryField("power.draw", lambda gpu: f"{gpu.read('PowerUsage') / 1000:.2f}", "W"),
    QueryField("power.limit", lambda gpu: f"{gpu.read('PowerManagementLimit') / 1000:.2f}", "W"),
    QueryField("clocks.current.graphics clocks.gr", lambda gpu: gpu.read("ClockInfo", 0), "MHz"),
    QueryField("clocks.current.sm clocks.sm", lambda gpu: gpu.read("ClockInfo", _SM_CLOCK), "MHz"),
    QueryField("clocks.current.memory clocks.mem", lambda gpu: gpu.read("ClockInfo", _MEMORY_CLOCK), "MHz"),
    QueryField("clocks.max.graphics clocks.max.gr", lambda gpu: gpu.read("MaxClockInfo", 0), "MHz"),
    QueryField("clocks.max.sm", lambda gpu: gpu.read("MaxClockInfo", _SM_CLOCK), "MHz"),
    QueryField("clocks.max.memory clocks.max.mem", lambda gpu: gpu.read("MaxClockInfo", _MEMORY_CLOCK), "MHz"),
    QueryField("pcie.link.gen.current", lambda gpu: gpu.read("CurrPcieLinkGeneration")),
    QueryField("pcie.link.gen.max", lambda gpu: gpu.read("MaxPcieLinkGeneration")),
    QueryField("pcie.link.width.current", lambda gpu: gpu.read("CurrPcieLinkWidth")),
    QueryField("pcie.link.width.max", lambda gpu: gpu.read("MaxPcieLinkWidth")),
    QueryField("ecc.errors.corrected.volatile.total", lambda gpu: gpu.read("TotalEccErrors", 0, 0)),
    QueryField("ecc.errors.corrected.aggregate.total", lambda gpu: gpu.read("TotalEccErrors", 0, 1)),
    QueryField("ecc.errors.uncorrected.volatile.total", lambda gpu: gpu.read("TotalEccErrors", 1, 0)),
    QueryField("ecc.errors.uncorrected.aggregate.total", lambda gpu: gpu.read("TotalEccErrors", 1, 1)),
)
_USER_FIELDS = (
    QueryField("pid", lambda user: user.pid),
    QueryField("process_name name", lambda user: user.name),
    QueryField("used_gpu_memory used_memory", lambda user: user.mib, "MiB"),
    QueryField("gpu_name", lambda user: user.gpu.name),
    QueryField("gpu_uuid", lambda user: user.gpu.uuid),
    QueryField("gpu_bus_id", lambda user: user.gpu.bus_id),
)
# The real program knows more fields that start so. A card that cannot report one gets [N/A].
_UNREPORTED = (
    *("accounting.", "clocks.", "clocks_", "driver_model.", "ecc.", "encoder.", "enforced.", "fabric.", "fan.", "gom."),
    *("gpu_serial", "gsp.", "inforom.", "mig.", "pci.", "pcie.", "power.", "remapped_rows.", "reset_status."),
    *("retired_pages.", "serial", "temperature.", "utilization.", "vbios_version"),
)


def _refuse(message: str, code: int) -> NoReturn:
    print(message)
    sys.exit(code)


def _field(name: str, known: tuple[QueryField, ...]) -> QueryField:
    if found := next((field for field in known if name in field.names.split()), None):
        return found
    if not name.startswith(_UNREPORTED):
        _refuse(f'Field "{name}" is not a valid field to query.\n', _INVALID_ARGUMENT)
    return QueryField(name, lambda _: "[N/A]")


def _query(names: str, known: tuple[QueryField, ...], subjects: list[Any], form: str | None) -> list[str]:
    options = [option.strip() for option in (form or "csv").split(",")]
    fields = [_field(name.strip(), known) for name in names.split(",")]

    def cell(field: QueryField, subject: Any) -> str:
        return f"{field.value(subject)} {'' if 'nounits' in options else field.unit}".rstrip()

    heading = ", ".join(field.names.split()[0] + (f" [{field.unit}]" if field.unit else "") for field in fields)
    rows = [", ".join(cell(field, subject) for field in fields) for subject in subjects]
    return rows if "noheader" in options else [heading, *rows]


def _table(gpus: list[ListedGpu]) -> list[str]:
    def row(*cells: tuple[str, str]) -> str:
        """Each cell has a part on the left and one on the right."""
        widths = (39, 22, 20) if len(cells) > 1 else (87,)
        parts = (left + right.rjust(width - len(left)) for (left, right), width in zip(cells, widths))
        return f"| {' | '.join(parts)} |"

    driver, cuda = _text("SystemGetDriverVersion"), _number("SystemGetCudaDriverVersion")
    versions = f"NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {cuda // 1000}.{cuda % 1000 // 10}"
    edge, rule = f"+{'-' * 89}+", f"+{'-' * 41}+{'-' * 24}+{'-' * 22}+"
    lines = [time.asctime(), edge, row((versions, "")), rule]
    lines += [
        row(("GPU  Name", "Persistence-M"), ("Bus-Id", "Disp.A"), ("", "Volatile Uncorr. ECC")),
        row(("Fan  Temp   Perf", "Pwr:Usage/Cap"), ("", "Memory-Usage"), ("GPU-Util", "Compute M.")),
        row(("", ""), ("", ""), ("", "MIG M.")),
        f"|{rule[1:-1].replace('-', '=')}|",
    ]
    for gpu in gpus:
        state = f"N/A  {gpu.read('Temperature', 0):>3}C    P{gpu.read('PerformanceState')}"
        power = f"{gpu.read('PowerUsage') // 1000}W / {gpu.read('PowerManagementLimit') // 1000:>4}W"
        errors = str(gpu.read("TotalEccErrors", 1, 0))
        lines += [
            row((f"{gpu.index:>3}  {gpu.name}", "On "), (f"  {gpu.bus_id}", "Off"), ("", errors)),
            row((state, power), ("", f"{gpu.used}MiB / {gpu.total:>6}MiB"), (f"{gpu.busy:>6}%", "Default")),
            row(("", ""), ("", ""), ("", "Disabled")),
            rule,
        ]
    users = [
        row((f"{user.gpu.index:>4}   N/A  N/A {user.pid:>15}      C   {user.name[-36:]}", f"{user.mib}MiB"))
        for gpu in gpus
        for user in gpu.users()
    ]
    heading = row((" GPU   GI   CI              PID   Type   Process name", "GPU Memory"))
    lines += ["", edge, row(("Processes:", "")), heading, row(("       ID   ID", "Usage     ")), f"|{'=' * 89}|"]
    return [*lines, *(users or [row((" No running processes found", ""))]), edge]


def _topology(gpus: list[ListedGpu]) -> list[str]:
    rows = [["", *(f"GPU{gpu.index}" for gpu in gpus)]]
    rows += [[f"GPU{gpu.index}", *(" X " if peer is gpu else "SYS" for peer in gpus)] for gpu in gpus]
    return [*map("\t".join, rows), "", "Legend:", "", "  X    = Self", "  SYS  = Connected through the host"]


def _chosen(names: str | None) -> list[ListedGpu]:
    gpus = [ListedGpu(index) for index in range(_number("DeviceGetCount"))]
    if names is not None:
        by_name = {name.lower(): gpu for gpu in gpus for name in (str(gpu.index), gpu.uuid, gpu.bus_id, gpu.bus_id[4:])}
        wanted = names.lower().split(",")
        gpus = [by_name[name] for name in wanted] if set(wanted) <= set(by_name) else []
    return gpus or _refuse("No devices were found", _NOT_FOUND)


def _report(options: argparse.Namespace) -> list[str]:
    gpus = _chosen(options.id)
    if options.list_gpus:
        return [f"GPU {gpu.index}: {gpu.name} (UUID: {gpu.uuid})" for gpu in gpus]
    if options.query_gpu:
        return _query(options.query_gpu, _GPU_FIELDS, gpus, options.format)
    if options.query_compute_apps:
        users = [user for gpu in gpus for user in gpu.users()]
        return _query(options.query_compute_apps, _USER_FIELDS, users, options.format)
    return _table(gpus)


def main() -> None:
    parser = argparse.ArgumentParser("nvidia-smi", description="Describe the simulated GPUs.", allow_abbrev=False)
    parser.add_argument("-L", "--list-gpus", action="store_true")
    parser.add_argument("-i", "--id")
    parser.add_argument("-l", "--loop", type=int, nargs="?", const=5, metavar="SECONDS")
    for option in ("--query-gpu", "--query-compute-apps", "--format"):
        parser.add_argument(option)
    options, others = parser.parse_known_args()
    if others in (["topo", "-m"], ["topo", "--matrix"]):
        print(*_topology(_chosen(options.id)), sep="\n")
        return
    if others:
        known = "-L, -i, -l, --query-gpu, --query-compute-apps and `topo -m`"
        stop(f"`nvidia-smi {' '.join(others)}` is not implemented; it has only {known}")
    for repeated in itertools.count():
        if repeated:
            time.sleep(options.loop)
            options.format = f"{options.format or 'csv'},noheader"
        print("".join(f"{line}\n" for line in _report(options)), end="", flush=True)
        if not options.loop:
            return
