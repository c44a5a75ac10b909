"""The one platform and its one device, and what they say of themselves."""

from __future__ import annotations

import hashlib
import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from clhls.icd.calls import Bits, Listing, Query, entry, handle, string, uint, ulong, words
from clhls.icd.objects import Object, Session
from clhls.icd.settings import DEVICE_TYPES
from clhls.icd.status import Refusal, Status, require
from clhls.ir.kernel import DEFAULT_MAX_GROUP_ITEMS
from clhls.ir.objects import BUFFER_ALIGN_BYTES
from clhls.toolchain.cache import own_code

LONGEST_IMAGE_SIDE = 8192
OUT_OF_ORDER, PROFILING = 1, 2
"""The properties of a command queue."""
LOCAL_BYTES = 16 << 10

_HOST_PIPES = "cl_intel_fpga_host_pipe"
"""The language has it, but the driver lacks the host's half."""
_PROFILE = "EMBEDDED_PROFILE"
_DEFAULT_TYPE, _CUSTOM_TYPE, _ALL_TYPES = 1, 1 << 4, 0xFFFF_FFFF
_SIMULATED_MEMORY_BYTES = 1 << 30
_ICD_SUFFIX_QUERY = 0x0920
_DENORMALS, _INF_NAN, _TO_NEAREST, _TO_ZERO, _TO_INF, _FMA, _SOFT, _EXACT_DIVIDE = (
    1 << bit for bit in range(8)
)
_IEEE = _DENORMALS | _INF_NAN | _TO_NEAREST | _FMA


class Platform(Object):
    INVALID = Status.INVALID_PLATFORM


class Device(Object):
    INVALID = Status.INVALID_DEVICE


def memory_bytes(cl: Session) -> int:
    return min(1 << cl.target.address_bits, _SIMULATED_MEMORY_BYTES)


def largest_buffer_bytes(cl: Session) -> int:
    return min(1 << cl.target.address_bits, _SIMULATED_MEMORY_BYTES // 4)


def check_type(cl: Session, wanted: int) -> None:
    """Refuses a `cl_device_type` that the device is not of."""
    known = _DEFAULT_TYPE | _CUSTOM_TYPE | sum(DEVICE_TYPES.values())
    require(wanted == _ALL_TYPES or (wanted and not wanted & ~known), Status.INVALID_DEVICE_TYPE)
    own = _DEFAULT_TYPE | DEVICE_TYPES[cl.settings.device_type]
    require(wanted & own, Status.DEVICE_NOT_FOUND)


def check_devices(cl: Session, count: int, devices: int) -> None:
    """Checks a list of devices, which may be left out."""
    require(bool(count) == bool(devices), Status.INVALID_VALUE)
    for each in cl.host.read_words(devices, count) if count else ():
        Device.find(cl, each)


@entry("clGetPlatformIDs", 0)
def get_platforms(cl: Session, listing: Listing) -> None:
    require(listing.items or listing.count_result, Status.INVALID_VALUE)
    listing.give([words(cl.host.platform)])


@entry("clGetPlatformInfo", 1)
def get_platform_info(cl: Session, platform: int, query: Query) -> None:
    Platform.find(cl, platform or cl.host.platform)
    if query.name == _ICD_SUFFIX_QUERY:
        query.give(string("CLHLS"))
        return
    query.answer(
        0x0900,
        profile=string(_PROFILE),
        version=lambda: string(f"OpenCL 1.2 clhls {_version()}"),
        name=string(cl.settings.platform_name),
        vendor=string("clhls"),
        extensions=string("cl_khr_icd"),
    )


@entry("clGetDeviceIDs", 2)
def get_devices(cl: Session, platform: int, wanted: Bits, listing: Listing) -> None:
    Platform.find(cl, platform or cl.host.platform)
    require(listing.items or listing.count_result, Status.INVALID_VALUE)
    cl.host.write(listing.count_result, uint(0))
    check_type(cl, wanted)
    listing.give([words(cl.host.device)])


@entry("clGetDeviceInfo", 3)
def get_device_info(cl: Session, device: Device, query: Query) -> None:
    widths = dict.fromkeys(("char", "short", "int", "long", "float", "double"), uint(1))
    where = "on " + cl.settings.port if cl.settings.backend == "board" else cl.settings.backend
    query.answer(
        0x1000,
        type=ulong(DEVICE_TYPES[cl.settings.device_type]),
        vendor_id=uint(0),
        max_compute_units=uint(1),
        max_work_item_dimensions=uint(3),
        max_work_group_size=words(DEFAULT_MAX_GROUP_ITEMS),
        max_work_item_sizes=words(*[DEFAULT_MAX_GROUP_ITEMS] * 3),
        **{f"preferred_vector_width_{name}": width for name, width in widths.items()},
        max_clock_frequency=uint(round(cl.target.clock_mhz)),
        address_bits=uint(32),
        max_read_image_args=uint(128),
        max_write_image_args=uint(8),
        max_mem_alloc_size=ulong(largest_buffer_bytes(cl)),
        image2d_max_width=words(LONGEST_IMAGE_SIDE),
        image2d_max_height=words(LONGEST_IMAGE_SIDE),
        image3d_max_width=words(0),
        image3d_max_height=words(0),
        image3d_max_depth=words(0),
        image_support=uint(True),
        max_parameter_size=words(1024),
        max_samplers=uint(16),
        mem_base_addr_align=uint(8 * BUFFER_ALIGN_BYTES),
        min_data_type_align_size=uint(BUFFER_ALIGN_BYTES),
        single_fp_config=ulong(_IEEE | _EXACT_DIVIDE),
        global_mem_cache_type=uint(0),
        global_mem_cacheline_size=uint(0),
        global_mem_cache_size=ulong(0),
        global_mem_size=ulong(memory_bytes(cl)),
        max_constant_buffer_size=ulong(min(64 << 10, memory_bytes(cl))),
        max_constant_args=uint(8),
        local_mem_type=uint(1),
        local_mem_size=ulong(LOCAL_BYTES),
        error_correction_support=uint(False),
        profiling_timer_resolution=words(1),
        endian_little=uint(True),
        available=uint(True),
        compiler_available=uint(True),
        execution_capabilities=ulong(1),
        queue_properties=ulong(OUT_OF_ORDER | PROFILING),
        name=string(f"{cl.target.name} : clhls {where}"),
        vendor=string("clhls"),
        # Hosts keep binaries under this, so it changes whenever the compiler or its options do.
        driver_version=lambda: string(f"{_version()} {_build(cl.settings.options)}"),
        profile=string(_PROFILE),
        version=string("OpenCL 1.2 clhls"),
        extensions=lambda: string(" ".join(_extensions())),
        platform=words(cl.host.platform),
        double_fp_config=ulong(_IEEE | _TO_ZERO | _TO_INF),
        half_fp_config=ulong(_IEEE),
        preferred_vector_width_half=uint(1),
        host_unified_memory=uint(False),
        **{f"native_vector_width_{name}": width for name, width in widths.items()},
        native_vector_width_half=uint(1),
        opencl_c_version=string("OpenCL C 1.2 clhls"),
        linker_available=uint(True),
        built_in_kernels=string(""),
        image_max_buffer_size=words(0),
        image_max_array_size=words(0),
        parent_device=handle(None),
        partition_max_sub_devices=uint(0),
        partition_properties=words(0),
        partition_affinity_domain=ulong(0),
        partition_type=words(0),
        reference_count=uint(1),
        preferred_interop_user_sync=uint(True),
        printf_buffer_size=words(1 << 20),
    )


@entry("clCreateSubDevices", 93)
def create_sub_devices(cl: Session, device: Device, properties: int, listing: Listing) -> None:
    raise Refusal(Status.INVALID_VALUE)


@entry("clRetainDevice", 94)
@entry("clReleaseDevice", 95)
def keep_device(cl: Session, device: Device) -> None:
    """A root device has no count."""


@entry("clUnloadPlatformCompiler", 100)
def unload_compiler(cl: Session, platform: Platform) -> None:
    """It is only a hint."""


def _extensions() -> list[str]:
    """Those of the language, for which the compiler defines a macro, and those of the API."""
    header = files("clhls.frontend.syntax").joinpath("predefined.h").read_text("utf-8")
    names = re.findall(r"^#define (cl(?:es)?_\w+)", header, re.MULTILINE)
    return ["cl_khr_icd", *(name for name in names if name != _HOST_PIPES)]


@cache
def _version() -> str:
    return version("clhls")


def _build(options: str) -> str:
    return hashlib.sha256(string(own_code() + options)).hexdigest()[:12]
