"""Verify SNS signatures and confirm subscriptions.

These are the only requests that a sender can trigger. They are made only for a configured topic, and only to Amazon's
host in that topic's region.
"""

from base64 import b64decode
from collections.abc import Collection

import httpx2
from cachetools import LRUCache
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from pydantic import ValidationError

from ruleout.errors import InputError
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import WebhookRequest

CERTIFICATE_CACHE_SIZE = 16
TIMEOUT_SECONDS = 5

_SIGNED_FIELDS = ("Message", "MessageId", "Subject", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
_HASH_BY_SIGNATURE_VERSION = {"1": hashes.SHA1, "2": hashes.SHA256}


class SnsEnvelope(Payload):
    Type: str
    TopicArn: str
    Message: str
    MessageId: str | None = None
    Subject: str | None = None
    SubscribeURL: str | None = None
    Timestamp: str | None = None
    Token: str | None = None
    Signature: str = ""
    SignatureVersion: str = "1"
    SigningCertURL: str = ""


class SnsClient:
    def __init__(self, topics: Collection[str], http_client: httpx2.AsyncClient) -> None:
        self._topics, self._http_client = topics, http_client
        self._public_keys = LRUCache[str, rsa.RSAPublicKey](CERTIFICATE_CACHE_SIZE)

    async def verify_signature(self, request: WebhookRequest) -> bool:
        try:
            envelope = SnsEnvelope.model_validate(request.decode_json())
        except (InputError, ValidationError):
            return False
        if not (self._is_trusted_url(envelope, envelope.SigningCertURL) and envelope.SigningCertURL.endswith(".pem")):
            return False
        text = "".join(
            f"{name}\n{value}\n" for name in _SIGNED_FIELDS if (value := getattr(envelope, name)) is not None
        )
        try:
            signature = b64decode(envelope.Signature)
            hash_algorithm = _HASH_BY_SIGNATURE_VERSION[envelope.SignatureVersion]()
            public_key = await self._fetch_public_key(envelope.SigningCertURL)
            public_key.verify(signature, text.encode(), padding.PKCS1v15(), hash_algorithm)
        except (InvalidSignature, KeyError, ValueError, httpx2.InvalidURL):
            return False
        return True

    async def confirm_subscription(self, request: WebhookRequest) -> bool:
        """Confirm the subscription. Return False if the topic is not configured or the URL is not Amazon's."""
        envelope = SnsEnvelope.model_validate(request.decode_json())
        if not (envelope.SubscribeURL and self._is_trusted_url(envelope, envelope.SubscribeURL)):
            return False
        parameters = {"Action": "ConfirmSubscription", "TopicArn": envelope.TopicArn, "Token": envelope.Token or ""}
        url = _build_sns_origin(envelope.TopicArn)
        response = await self._http_client.get(url, params=parameters, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return True

    def _is_trusted_url(self, envelope: SnsEnvelope, url: str) -> bool:
        return envelope.TopicArn in self._topics and url.startswith(_build_sns_origin(envelope.TopicArn))

    async def _fetch_public_key(self, url: str) -> rsa.RSAPublicKey:
        if url not in self._public_keys:
            response = await self._http_client.get(url, timeout=TIMEOUT_SECONDS)
            if response.is_server_error:
                response.raise_for_status()
            key = x509.load_pem_x509_certificate(response.content).public_key()
            if not isinstance(key, rsa.RSAPublicKey):
                raise ValueError("the SNS signing certificate must contain an RSA key")
            self._public_keys[url] = key
        return self._public_keys[url]


def _build_sns_origin(topic: str) -> str:
    _, partition, _, region, *_ = topic.split(":")
    return f"https://sns.{region}.amazonaws.com{'.cn' if partition == 'aws-cn' else ''}/"
