"""The two JetStream streams: one for messages and one for dead letters."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from hashlib import sha256

from nats.aio.client import Client
from nats.errors import Error
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig, StreamConfig, StreamInfo
from nats.js.errors import APIError, NotFoundError

from ruleout.config.settings import NatsSettings
from ruleout.errors import UnavailableError
from ruleout.messages import Message
from ruleout.ports.blobs import BlobStore
from ruleout.ports.bus import DeadLetter, Subscription

MAIN_STREAM, DEAD_LETTER_STREAM = "RULEOUT", "RULEOUT_DEAD"
DEAD_LETTER_SUBJECT = "ruleout-dead"
TARGET_GROUP_HEADER = "Ruleout-Only-For"
"""The header that restricts a replayed message to one consumer group."""
BLOB_HEADER = "Ruleout-Blob"
"""The header that names the blob holding a body too large for the bus."""
MAX_BODY_BYTES = 900_000
"""NATS accepts 1 MiB by default, including headers."""
SECONDS_PER_DAY = 86_400
CLUSTER_REPLICA_COUNT = 3
PROBE_SUBJECT = "ruleout.probes.ready"

log = logging.getLogger(__name__)


@contextmanager
def translate_errors() -> Iterator[None]:
    try:
        yield
    except (Error, OSError) as error:
        raise UnavailableError(f"NATS: {str(error) or type(error).__name__}") from error


def build_subject(message: Message) -> str:
    """Return the subject for `message`. Its key is external input, so spaces and wildcards are replaced."""
    return f"ruleout.{message.topic}.{re.sub(r'[^A-Za-z0-9_-]', '_', message.key)[:128] or '_'}"


def build_subject_filter(subscription: Subscription) -> str:
    return f"ruleout.{subscription.topic}.{'>' if subscription.key == '*' else subscription.key}"


def build_durable_name(subscription: Subscription) -> str:
    return "_".join([subscription.group, subscription.topic, subscription.key.replace("*", "all")])


async def create_streams(
    jetstream: JetStreamContext, settings: NatsSettings, subscriptions: Iterable[Subscription]
) -> None:
    for name, subject, max_age in (
        (MAIN_STREAM, "ruleout.>", settings.retention_days * SECONDS_PER_DAY),
        (DEAD_LETTER_STREAM, DEAD_LETTER_SUBJECT, 0),
    ):
        try:
            info = await jetstream.stream_info(name)
        except NotFoundError:
            info = await jetstream.add_stream(
                StreamConfig(name, subjects=[subject], max_age=max_age, num_replicas=settings.replicas or 1)
            )
        config = info.config.evolve(max_age=max_age, num_replicas=settings.replicas or info.config.num_replicas)
        if config != info.config:
            await jetstream.update_stream(config)
        if settings.replicas is None and config.num_replicas == 1 and info.cluster and info.cluster.name:
            try:
                await jetstream.update_stream(config.evolve(num_replicas=CLUSTER_REPLICA_COUNT))
            except APIError as error:
                log.warning("The stream %s has one replica, so it cannot fail over: %s", name, error.description)
    for subscription in subscriptions:
        name, ack_wait = build_durable_name(subscription), settings.redeliver_after
        await jetstream.add_consumer(
            MAIN_STREAM,
            ConsumerConfig(name, name, filter_subject=build_subject_filter(subscription), ack_wait=ack_wait),
        )


async def get_stream_info(jetstream: JetStreamContext) -> StreamInfo | None:
    """Return the state of the main stream, or None if it does not exist."""
    with suppress(NotFoundError):
        return await jetstream.stream_info(MAIN_STREAM)
    return None


async def has_consumers(client: Client, subscriptions: Iterable[Subscription], timeout_seconds: float) -> bool:
    """Return whether the consumers of all `subscriptions` exist. Listing only names needs no consumer's leader."""
    expected_names = {build_durable_name(subscription) for subscription in subscriptions}
    reply = json.loads((await client.request(f"$JS.API.CONSUMER.NAMES.{MAIN_STREAM}", timeout=timeout_seconds)).data)
    if "error" in reply:
        raise UnavailableError(f"NATS: {reply['error'].get('description')}")
    return expected_names <= set(reply.get("consumers") or ())


async def get_backlog(jetstream: JetStreamContext) -> dict[str, int]:
    pending_counts: Counter[str] = Counter()
    for consumer in await jetstream.consumers_info(MAIN_STREAM):
        group, *name_parts = consumer.name.split("_")
        if name_parts and consumer.config.durable_name:
            pending_counts[group] += consumer.num_pending or 0
    return dict(pending_counts)


async def pack_body(body: bytes, blobs: BlobStore) -> tuple[bytes, dict[str, str]]:
    if len(body) <= MAX_BODY_BYTES:
        return body, {}
    name = f"message.{sha256(body).hexdigest()}"
    await blobs.put(name, body)
    return b"{}", {BLOB_HEADER: name}


async def unpack_body(body: bytes, headers: dict[str, str] | None, blobs: BlobStore) -> bytes:
    name = (headers or {}).get(BLOB_HEADER, "")
    return (await blobs.get(name) if name.startswith("message.") else None) or body


async def publish_dead_letter(jetstream: JetStreamContext, dead_letter: DeadLetter, blobs: BlobStore) -> None:
    """Publish `dead_letter`. Its id is used only for deduplication; it is listed under its stream sequence."""
    body, headers = await pack_body(json.dumps(asdict(dead_letter), default=datetime.isoformat).encode(), blobs)
    await jetstream.publish(DEAD_LETTER_SUBJECT, body, headers=headers | {"Nats-Msg-Id": dead_letter.id})


async def list_dead_letters(jetstream: JetStreamContext, limit: int, blobs: BlobStore) -> list[DeadLetter]:
    state, dead_letters = (await jetstream.stream_info(DEAD_LETTER_STREAM)).state, list[DeadLetter]()
    for sequence in range(max(state.first_seq, 1), state.last_seq + 1):
        if len(dead_letters) == limit:
            break
        with suppress(NotFoundError):
            raw_message = await jetstream.get_msg(DEAD_LETTER_STREAM, sequence)
            fields = json.loads(await unpack_body(raw_message.data or b"", raw_message.headers, blobs))
            if fields:  # retention may have deleted the blob of a large body
                dead_letters.append(
                    DeadLetter(**fields | {"id": str(sequence), "at": datetime.fromisoformat(fields["at"])})
                )
    return dead_letters
