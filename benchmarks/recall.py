"""Time the similar-incident search against a raw Qdrant query, and the overhead of learning per investigation.

python -m benchmarks.recall [--lessons 10000] [--qdrant URL]
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from ruleout.adapters.memory.vector_index import InMemoryVectorIndex
from ruleout.adapters.qdrant.vector_index import QdrantVectorIndex
from ruleout.clock import get_utc_now
from ruleout.config.learning import IN_MEMORY_URL, LearningSettings, QdrantSettings
from ruleout.config.settings import Settings
from ruleout.model.incident import Incident, Scope
from ruleout.model.lesson import Lesson, Signature
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.bootstrap.storage import open_storage
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from ruleout_learning.knowledge_search import StoredKnowledgeSearch
from ruleout_learning.similarity.features import FEATURE_VERSION, extract_features, hash_features
from ruleout_learning.similarity.search import NEIGHBOUR_COUNT
from ruleout_learning.storage.versioned_collection import LESSONS_COLLECTION, VersionedCollection

PREFIX = "ruleout-benchmark"
COMPONENTS = ["web", "cart", "rates", "catalog", "orders", *(f"service-{number}" for number in range(195))]
SIGNAL_COUNT = 30
CAUSE_COUNT = 500
ROUND_COUNT = 30
COLD_ROUND_COUNT = 5


def generate_signature(cause: int, rng: random.Random) -> tuple[str, Signature]:
    """Return the faulty component and a signature.

    Incidents with the same `cause` share signals, with random scores.
    """
    cause_rng = random.Random(cause)
    components = cause_rng.sample(COMPONENTS, 8)
    signals = [f"{cause_rng.choice(list(Signal))} {cause_rng.choice(components)}" for _ in range(SIGNAL_COUNT)]
    return components[0], {signal: round(rng.uniform(0.2, 1), 3) for signal in signals}


async def store_lessons(settings: Settings, count: int) -> None:
    rng = random.Random(0)
    async with open_storage(settings) as storage:
        collection = VersionedCollection(storage.records, get_utc_now, LESSONS_COLLECTION, Lesson)
        for number in range(count):
            component, signature = generate_signature(number % CAUSE_COUNT, rng)
            lesson = Lesson(
                id=f"{number:012x}",
                title=f"Latency of {component} is high",
                service="web",
                at=get_utc_now() - timedelta(hours=number),
                component=component,
                mechanism=MechanismId.SLOW_CODE,
                confirmed_by="benchmark",
                signature=signature,
                suspected=dict.fromkeys((name.partition(" ")[2] for name in signature), 0.1),
            )
            await collection.put(lesson.id, lesson)


async def measure_median_ms(*jobs: Callable[[int], Awaitable[object]]) -> list[float]:
    """Return each job's median duration in milliseconds. Jobs are interleaved, so that load affects them equally."""
    durations: list[list[float]] = [[] for _ in jobs]
    for number in range(ROUND_COUNT + 1):
        for job, samples in zip(jobs, durations, strict=True):
            start_time = time.perf_counter()
            await job(number)
            samples.append(time.perf_counter() - start_time)
    return [1000 * median(samples[1:]) for samples in durations]


async def measure_search(settings: Settings, url: str) -> None:
    scope, rng = Scope(incident=Incident(title="Latency is high", service="web")), random.Random(1)
    signatures = [generate_signature(cause, rng)[1] for cause in range(ROUND_COUNT + 1)]
    vectors = [
        hash_features(extract_features(signature, "web", scope.incident.title)).tolist() for signature in signatures
    ]
    qdrant = QdrantVectorIndex(url, QdrantSettings(prefix=PREFIX))
    async with open_storage(settings) as storage:
        qdrant_search, memory_search = (
            StoredKnowledgeSearch(
                storage.records, get_utc_now, LearningSettings(), settings.data, InMemoryVectorIndex(), index
            )
            for index in (qdrant, None)
        )
        await qdrant_search.sync_index(verify=True)
        client, collection = qdrant.client, f"{PREFIX}.lessons-signals-{FEATURE_VERSION}"
        assert client
        raw_query_ms, qdrant_ms, in_memory_ms = await measure_median_ms(
            lambda index: client.query_points(collection, vectors[index], limit=NEIGHBOUR_COUNT),
            lambda index: qdrant_search.find_similar_incidents("new", scope, signatures[index]),
            lambda index: memory_search.find_similar_incidents("new", scope, signatures[index]),
        )
    print(
        f"a bare Qdrant query: {raw_query_ms:.1f} ms; recall on Qdrant: "
        f"{qdrant_ms:.1f} ms ({qdrant_ms / raw_query_ms:.2f}x)"
    )
    print(f"recall on the built-in index: {in_memory_ms:.1f} ms")
    await qdrant.delete_collections_except([])
    await qdrant.close()


async def measure_warm_ms(settings: Settings) -> float:
    async with run_in_process(settings) as ruleout:
        return (await measure_median_ms(lambda _: LocalClient(ruleout).investigate_path(DEMO_DIRECTORY)))[0]


def measure_cold_seconds(settings: Settings) -> float:
    command = [str(Path(sys.executable).with_name("ruleout")), "investigate", str(DEMO_DIRECTORY), "--format", "json"]
    environment = {"PATH": os.environ["PATH"], "RULEOUT_DATA": str(settings.data)}
    durations = []
    for _ in range(COLD_ROUND_COUNT):
        start_time = time.perf_counter()
        subprocess.run(command, env=environment, cwd=settings.data, capture_output=True, check=True)
        durations.append(time.perf_counter() - start_time)
    return min(durations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lessons", type=int, default=10_000)
    parser.add_argument("--qdrant", default=IN_MEMORY_URL, help="a server's URL, in place of the client's local mode")
    options = parser.parse_args()
    for count in (0, 100, options.lessons):
        with TemporaryDirectory(prefix="ruleout-") as temp_directory:
            settings = Settings.model_construct(data=Path(temp_directory))
            asyncio.run(store_lessons(settings, count))
            warm_ms, cold_seconds = asyncio.run(measure_warm_ms(settings)), measure_cold_seconds(settings)
            print(f"{count} lessons: the demo takes {warm_ms:.0f} ms warm, and {cold_seconds:.2f} s as a cold command")
            if count == options.lessons:
                asyncio.run(measure_search(settings, options.qdrant))


if __name__ == "__main__":
    main()
