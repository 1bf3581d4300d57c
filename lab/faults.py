"""The faults that can be injected into any service, and the mechanism expected for each."""

from enum import StrEnum
from typing import assert_never

from lab.cluster import Cluster
from lab.shop.defects import Defect


class Fault(StrEnum):
    CPU = "cpu"
    MEMORY_LEAK = "memory_leak"
    SLOW_CODE = "slow_code"
    NETWORK_DELAY = "network_delay"
    ERRORS = "errors"
    CRASH = "crash"
    POOL_EXHAUSTION = "pool_exhaustion"
    SURGE = "surge"
    BAD_RELEASE = "bad_release"
    SLOW_RELEASE = "slow_release"
    NONE = "none"


MECHANISMS: dict[Fault, tuple[str, ...]] = {
    Fault.CPU: ("cpu_saturation",),
    Fault.MEMORY_LEAK: ("memory_pressure",),
    Fault.SLOW_CODE: ("slow_code",),
    Fault.NETWORK_DELAY: ("network_delay",),
    Fault.ERRORS: ("code_error",),
    Fault.CRASH: ("crash_loop",),
    Fault.POOL_EXHAUSTION: ("connection_exhaustion",),
    Fault.SURGE: ("traffic_surge",),
    Fault.BAD_RELEASE: ("bad_release",),
    Fault.SLOW_RELEASE: ("bad_release",),
    Fault.NONE: (),
}


async def inject_fault(cluster: Cluster, fault: Fault, service: str, strength: float) -> None:
    """Inject `fault` into `service`. `strength` ranges from 0 (mild) to 1 (severe)."""

    def interpolate_amount(mild: float, severe: float) -> float:
        return mild + (severe - mild) * strength

    latency_defect = Defect(kind="stall", amount=interpolate_amount(0.1, 0.4))
    error_defect = Defect(kind="corrupt_items", amount=interpolate_amount(0.2, 0.7))
    match fault:
        case Fault.CPU:
            await cluster.inject_defect(service, Defect(kind="spin", amount=interpolate_amount(1, 3)))
        case Fault.MEMORY_LEAK:
            await cluster.inject_defect(service, Defect(kind="leak_memory", amount=interpolate_amount(8, 20)))
        case Fault.SLOW_CODE:
            await cluster.inject_defect(service, latency_defect)
        case Fault.NETWORK_DELAY:
            cluster.network.set_delay(service, interpolate_amount(0.1, 0.45))
        case Fault.ERRORS:
            await cluster.inject_defect(service, error_defect)
        case Fault.CRASH:
            await cluster.inject_defect(service, Defect(kind="crash", amount=interpolate_amount(2.0, 0.5)))
        case Fault.POOL_EXHAUSTION:
            await cluster.inject_defect(service, Defect(kind="leak_connections", amount=interpolate_amount(0.4, 1.0)))
        case Fault.SURGE:
            cluster.load.scale_traffic(service, interpolate_amount(7, 10))
        case Fault.BAD_RELEASE:
            cluster.trigger_release(service, error_defect)
        case Fault.SLOW_RELEASE:
            cluster.trigger_release(service, latency_defect)
        case Fault.NONE:
            pass
        case _:
            assert_never(fault)
