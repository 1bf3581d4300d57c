import shutil
import socket
import subprocess
from secrets import token_hex

import pytest

from ruleout.adapters.memory.vector_index import InMemoryVectorIndex
from ruleout.adapters.qdrant.vector_index import QdrantVectorIndex
from ruleout.config.learning import IN_MEMORY_URL, QdrantSettings


@pytest.fixture(scope="session")
def qdrant_server():
    if not shutil.which("docker") or subprocess.run(["docker", "info"], capture_output=True).returncode:
        pytest.skip("a Qdrant server needs Docker")
    from testcontainers.core.container import DockerContainer  # noqa: PLC0415
    from testcontainers.core.wait_strategies import HttpWaitStrategy  # noqa: PLC0415

    container = DockerContainer("qdrant/qdrant:v1.16.0").with_env("QDRANT__TELEMETRY_DISABLED", "true")
    container.ports["6333/tcp"] = ("127.0.0.1", None)
    with container.waiting_for(HttpWaitStrategy(6333, "/readyz")):
        yield f"http://127.0.0.1:{container.get_exposed_port(6333)}"


@pytest.fixture(params=["array", "qdrant-local", "qdrant-server"])
async def index(request):
    if request.param == "array":
        index = InMemoryVectorIndex()
    else:
        url = IN_MEMORY_URL if request.param == "qdrant-local" else request.getfixturevalue("qdrant_server")
        index = QdrantVectorIndex(url, QdrantSettings(prefix=token_hex(4)))
    yield index
    await index.close()


@pytest.fixture
def closed_port():
    """Yield a port that is bound but not listening, so it refuses connections and no other process can take it."""
    with socket.socket() as reserving_socket:
        reserving_socket.bind(("127.0.0.1", 0))
        yield reserving_socket.getsockname()[1]
