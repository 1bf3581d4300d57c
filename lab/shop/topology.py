"""The shop's services, call graph and external traffic."""

from dataclasses import dataclass

HOST = "127.0.0.1"
ENTRY_SERVICE = "web"
STANDALONE_SERVICE = "mailer"
STORE = "redis"
STORE_CLIENT = "cart"
FIRST_VERSION = "1.4.0"
NEXT_VERSION = "1.5.0"


@dataclass(frozen=True)
class Endpoint:
    service: str
    method: str
    path: str

    @property
    def operation(self) -> str:
        return f"{self.method} {self.path}"


@dataclass(frozen=True)
class Service:
    query_seconds: float
    """How long a request typically holds a database connection."""
    timeout_seconds: float
    """The timeout of its callers. It decreases with call depth, so that the deepest caller times out first."""


SERVICES = {
    "web": Service(query_seconds=0.003, timeout_seconds=4.0),
    "orders": Service(query_seconds=0.050, timeout_seconds=3.0),
    "cart": Service(query_seconds=0.055, timeout_seconds=2.0),
    "catalog": Service(query_seconds=0.040, timeout_seconds=1.0),
    "payments": Service(query_seconds=0.070, timeout_seconds=1.0),
    "rates": Service(query_seconds=0.004, timeout_seconds=0.5),
    "mailer": Service(query_seconds=0.030, timeout_seconds=1.0),
}

BROWSE = Endpoint("web", "GET", "/browse")
VIEW = Endpoint("web", "GET", "/view")
ADD = Endpoint("web", "POST", "/cart")
CHECK_OUT = Endpoint("web", "POST", "/checkout")
LIST_PRODUCTS = Endpoint("catalog", "GET", "/products")
GET_PRODUCT = Endpoint("catalog", "GET", "/product")
ADD_ITEM = Endpoint("cart", "POST", "/items")
LIST_ITEMS = Endpoint("cart", "GET", "/items")
CREATE_ORDER = Endpoint("orders", "POST", "/orders")
CHARGE = Endpoint("payments", "POST", "/charges")
GET_RATE = Endpoint("rates", "GET", "/rates")
SEND_MAIL = Endpoint("mailer", "POST", "/messages")

# Each endpoint makes its calls sequentially and fails on the first error.
CALLS: dict[Endpoint, tuple[Endpoint, ...]] = {
    BROWSE: (LIST_PRODUCTS,),
    VIEW: (GET_PRODUCT,),
    ADD: (ADD_ITEM,),
    CHECK_OUT: (CREATE_ORDER,),
    LIST_PRODUCTS: (GET_RATE,),
    GET_PRODUCT: (),
    ADD_ITEM: (GET_PRODUCT, GET_RATE),
    LIST_ITEMS: (),
    CREATE_ORDER: (LIST_ITEMS, CHARGE),
    CHARGE: (GET_RATE,),
    GET_RATE: (),
    SEND_MAIL: (),
}

EDGES = sorted({(caller.service, callee.service) for caller, callees in CALLS.items() for callee in callees})

# External requests per second.
TRAFFIC = {BROWSE: 6.0, VIEW: 4.0, ADD: 4.0, CHECK_OUT: 4.0, SEND_MAIL: 3.0}


def get_endpoints(service: str) -> list[Endpoint]:
    return [endpoint for endpoint in CALLS if endpoint.service == service]


def compute_baseline_rate(endpoint: Endpoint) -> float:
    """Return the requests per second that `endpoint` receives, from external clients and from its callers."""
    internal_rate = sum(compute_baseline_rate(caller) for caller, callees in CALLS.items() if endpoint in callees)
    return TRAFFIC.get(endpoint, 0.0) + internal_rate
