"""Text embeddings from a local model or an HTTP endpoint. Each is computed once and cached in the store."""

import asyncio
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import numpy as np

from ruleout.clock import Clock
from ruleout.config.learning import EmbeddingSettings
from ruleout.errors import UnavailableError
from ruleout.ports.document_store import DocumentStore, update_document
from ruleout.ports.vector_index import Vector, normalize_vector
from ruleout_learning.storage.versioned_collection import EMBEDDINGS_COLLECTION

MAX_TEXT_LENGTH = 2000
REQUEST_TIMEOUT_SECONDS = 60


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        """Return a unit vector for each of `texts`. Raise UnavailableError if the model fails."""


class LocalEmbedder:
    def __init__(self, settings: EmbeddingSettings, model_directory: Path) -> None:
        self._settings, self._model_directory = settings, model_directory
        self._model: Any = None
        self._load_lock = Lock()

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            return await asyncio.to_thread(
                lambda: [normalize_vector(embedding) for embedding in self._load_model().embed(list(texts))]
            )
        except ImportError:
            raise UnavailableError("a local text model needs `pip install 'ruleout[embeddings]'`") from None
        except Exception as error:  # fastembed and onnxruntime have no common exception class
            raise UnavailableError(f"the text model {self._settings.model} failed ({type(error).__name__})") from error

    def _load_model(self) -> Any:
        with self._load_lock:
            if self._model is None:
                os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")  # read at import
                from fastembed import TextEmbedding  # noqa: PLC0415
                from fastembed.common.model_description import ModelSource, PoolingType  # noqa: PLC0415

                name = self._settings.model
                if all(
                    description["model"].lower() != name.lower()
                    for description in TextEmbedding.list_supported_models()
                ):
                    source, file = ModelSource(hf=name), self._settings.file
                    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, dim=0, model_file=file)
                self._model = TextEmbedding(name, cache_dir=str(self._model_directory))
            return self._model


class RemoteEmbedder:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings

    async def embed(self, texts: Sequence[str]) -> list[Vector]:
        import httpx2  # noqa: PLC0415

        key, url = self._settings.api_key, f"{str(self._settings.url).rstrip('/')}/embeddings"
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        try:
            async with httpx2.AsyncClient(timeout=REQUEST_TIMEOUT_SECONDS, headers=headers) as client:
                response = await client.post(url, json={"model": self._settings.model, "input": list(texts)})
            rows = {item["index"]: item["embedding"] for item in response.raise_for_status().json()["data"]}
            return [normalize_vector(rows[index]) for index in range(len(texts))]
        except httpx2.HTTPStatusError as error:
            raise UnavailableError(f"the embeddings endpoint answered HTTP {error.response.status_code}") from None
        except (httpx2.HTTPError, ValueError, LookupError, TypeError) as error:
            raise UnavailableError(f"the embeddings endpoint failed ({type(error).__name__})") from None


class EmbeddingStore:
    def __init__(
        self, settings: EmbeddingSettings, model_directory: Path, records: DocumentStore, clock: Clock
    ) -> None:
        self._embedder: Embedder = (
            RemoteEmbedder(settings) if settings.url else LocalEmbedder(settings, model_directory)
        )
        self._records, self._clock = records, clock
        self.model_digest = compute_digest(settings.model_dump_json(exclude={"api_key"}))

    async def embed_query(self, text: str) -> Vector:
        return (await self._embedder.embed([text[:MAX_TEXT_LENGTH]]))[0]

    async def embed_texts(self, texts: Mapping[str, str]) -> list[Vector]:
        """Return an embedding for each of `texts`, which maps a cache key to its text."""
        digests = {key: compute_digest(self.model_digest + text) for key, text in texts.items()}
        vectors: dict[str, Vector] = {}
        for key, record in zip(
            texts, await asyncio.gather(*(self._records.get(EMBEDDINGS_COLLECTION, key) for key in texts)), strict=True
        ):
            if record and (cached := json.loads(record.body))["stamp"] == digests[key]:
                vectors[key] = np.frombuffer(b64decode(cached["vector"]), "<f4")
        if missing_keys := [key for key in texts if key not in vectors]:
            new_vectors = await self._embedder.embed([texts[key][:MAX_TEXT_LENGTH] for key in missing_keys])
            for key, vector in zip(missing_keys, new_vectors, strict=True):
                vectors[key] = vector
                await self._save_vector(key, digests[key], vector)
        return [vectors[key] for key in texts]

    async def _save_vector(self, key: str, text_digest: str, vector: Vector) -> None:
        body = json.dumps({"stamp": text_digest, "vector": b64encode(vector.astype("<f4").tobytes()).decode()})
        await update_document(self._records, EMBEDDINGS_COLLECTION, key, self._clock(), lambda _: body)


def compute_digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
