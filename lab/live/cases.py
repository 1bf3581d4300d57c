"""The faults of a live run, and the expected verdict for each."""

from dataclasses import dataclass
from enum import StrEnum

from lab.faults import MECHANISMS, Fault
from lab.shop.topology import ENTRY_SERVICE, STANDALONE_SERVICE, STORE


class StoreFault(StrEnum):
    DOWN = "redis_down"
    SLOW_SCRIPT = "redis_slow_script"


_MECHANISMS = MECHANISMS | {
    StoreFault.DOWN: ("dependency_down",),
    StoreFault.SLOW_SCRIPT: ("slow_query",),
}


@dataclass(frozen=True)
class LiveCase:
    fault: Fault | StoreFault
    component: str
    strength: float = 0.8
    unrelated_release: str | None = None
    """A service that gets a harmless release shortly before."""

    @property
    def expected(self) -> tuple[str, str] | None:
        """Return the expected (component, mechanism), or None for a false alarm."""
        return next(((self.component, mechanism) for mechanism in _MECHANISMS[self.fault]), None)


CASES = {
    case.fault.value: case
    for case in (
        LiveCase(Fault.BAD_RELEASE, "payments"),
        LiveCase(Fault.NETWORK_DELAY, "rates", unrelated_release=STANDALONE_SERVICE),
        LiveCase(StoreFault.DOWN, STORE),
        LiveCase(Fault.SLOW_CODE, "payments"),
        LiveCase(Fault.POOL_EXHAUSTION, "cart"),
        LiveCase(Fault.CPU, "catalog"),
        LiveCase(Fault.ERRORS, "orders", unrelated_release=STANDALONE_SERVICE),
        LiveCase(StoreFault.SLOW_SCRIPT, STORE),
        # Each process must survive until its first scrape, because nothing else here counts restarts.
        LiveCase(Fault.CRASH, "catalog", strength=0.3),
        LiveCase(Fault.MEMORY_LEAK, "orders"),
        LiveCase(Fault.SURGE, "catalog"),
        LiveCase(Fault.NONE, ENTRY_SERVICE, unrelated_release=STANDALONE_SERVICE),
    )
}
