"""Authenticate, parse and ingest webhook requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

import httpx2

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.errors import UnavailableError
from ruleout.model.role import Role
from ruleout_gateway.application.schemas import WebhookReceipt
from ruleout_gateway.application.use_cases import Application
from ruleout_gateway.auth.errors import NotFoundError
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.reports.message_text import sanitize_text
from ruleout_gateway.transports.webhooks import registry
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, SignatureContext, WebhookRequest
from ruleout_gateway.transports.webhooks.sns import SnsClient

MAX_INLINE_PARSE_BYTES = 256 * 1024
"""A larger body is parsed in a thread, so that it does not block other requests."""

log = logging.getLogger(__name__)


class WebhookHandler:
    def __init__(
        self, application: Application, settings: Settings, clock: Clock, http_client: httpx2.AsyncClient
    ) -> None:
        self.receivers = registry.discover_receivers()
        self._secrets = registry.load_secrets(self.receivers, settings.webhooks)
        self._signed_sources = set(self._secrets)
        if settings.webhooks.sns_topics:
            self._signed_sources.update(source for source, receiver in self.receivers.items() if receiver.uses_sns)
        self._access_controller = application.access_controller
        self._ingestion = application.ingestion
        self._clock = clock
        self._settings = settings.webhooks
        self._sns = SnsClient(settings.webhooks.sns_topics, http_client)
        self._semaphore = asyncio.Semaphore(settings.api.max_concurrent_webhooks)

    async def handle_request(
        self,
        source: str,
        secret: str | None,
        origin: str,
        headers: Mapping[str, str],
        read_body: Callable[[], Awaitable[bytes]],
    ) -> WebhookReceipt:
        """Process one webhook. `read_body` is called only if the token is valid or `source` has a signature check."""
        principal = await self._access_controller.identify_principal(secret, origin)
        if principal is None and source not in self._signed_sources:
            await self._access_controller.reject_unauthenticated(origin, "a valid token is needed")
        if source not in self.receivers:
            raise NotFoundError(f"there is no such source; choose from {', '.join(self.receivers)}")
        request = WebhookRequest(await read_body(), headers)
        if self._semaphore.locked():
            raise UnavailableError("too many concurrent webhook requests")
        try:
            async with self._semaphore:
                principal = principal or await self._authenticate_signature(source, request, origin)
                return await self._ingest_request(principal, source, request)
        except httpx2.HTTPError as error:
            raise UnavailableError(f"the request to SNS failed ({type(error).__name__})") from None

    async def _authenticate_signature(self, source: str, request: WebhookRequest, origin: str) -> Principal:
        if not await self._verify_signature(source, request):
            await self._access_controller.reject_unauthenticated(
                origin, f"a valid token or {source} signature is needed"
            )
        return Principal(f"{source} signature", Role.INGEST, origin=origin)

    async def _verify_signature(self, source: str, request: WebhookRequest) -> bool:
        receiver = self.receivers[source]
        if receiver.verify_signature and (secret := self._secrets.get(source)):
            return receiver.verify_signature(request, SignatureContext(secret, self._clock(), self._settings))
        return receiver.uses_sns and await self._sns.verify_signature(request)

    async def _ingest_request(self, principal: Principal, source: str, request: WebhookRequest) -> WebhookReceipt:
        await self._access_controller.require_permission(principal, Action.SEND)
        await self._access_controller.throttle_webhook(principal)
        receiver = self.receivers[source]
        if len(request.body) <= MAX_INLINE_PARSE_BYTES:
            parsed_webhook = registry.parse_webhook(source, receiver, request)
        else:
            parsed_webhook = await asyncio.to_thread(registry.parse_webhook, source, receiver, request)
        if parsed_webhook.subscription_topic:
            if await self._sns.confirm_subscription(request):
                return WebhookReceipt(note="the subscription is confirmed")
            log.warning(
                "Not subscribed: %.300s is not in webhooks.sns_topics", sanitize_text(parsed_webhook.subscription_topic)
            )
            return WebhookReceipt(note="not subscribed: the topic must be in webhooks.sns_topics, and the URL Amazon's")
        if self._settings.services:
            parsed_webhook = self._apply_service_aliases(parsed_webhook)
        await self._ingestion.ingest_events(
            principal, parsed_webhook.alerts, parsed_webhook.changes, parsed_webhook.truncated_count
        )
        note = parsed_webhook.ignore_reason and f"ignored: {parsed_webhook.ignore_reason}"
        return WebhookReceipt(alerts=len(parsed_webhook.alerts), changes=len(parsed_webhook.changes), note=note)

    def _apply_service_aliases(self, parsed_webhook: ParsedWebhook) -> ParsedWebhook:
        def resolve_alias(vendor_name: str | None) -> str | None:
            return self._settings.services.get(vendor_name or "", vendor_name)

        alerts = [alert.model_copy(update={"service": resolve_alias(alert.service)}) for alert in parsed_webhook.alerts]
        changes = [
            change.model_copy(update={"component": resolve_alias(change.component)})
            for change in parsed_webhook.changes
        ]
        return replace(parsed_webhook, alerts=alerts, changes=changes)
