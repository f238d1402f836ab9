"""Who hears of an event, and which secret signs it."""

import base64
import os

import orjson
from standardwebhooks.webhooks import Webhook as Signer

from sluicegate.config import Config
from sluicegate.core.errors import InvalidInput
from sluicegate.settings import Settings
from sluicegate.store.tables import DeliveryRow, EventRow
from sluicegate_api.urls import AllowedUrls, address_of

_CALLERS_SECRET = "SLUICEGATE_WEBHOOK_SECRET"
_SHORTEST_SECRET_BYTES = 16


def check_callers_webhook(settings: Settings, url: str | None) -> None:
    if url is None:
        return
    address_of(url, "webhook")
    AllowedUrls(settings).check(url, "webhook")
    if settings.webhook_secret is None:
        raise InvalidInput(f"can't be signed, as the server has no {_CALLERS_SECRET}", field="webhook")


class Receivers:
    def __init__(self, settings: Settings, config: Config) -> None:
        """Raises `InvalidInput` for a webhook that could never be delivered."""
        self._settings, self._webhooks = settings, config.webhooks
        self._signers: dict[str, Signer] = {}
        for number, webhook in enumerate(config.webhooks):
            field = f"{settings.config}: webhooks.{number}"
            address_of(webhook.url, f"{field}.url")
            if webhook.url in self._signers:
                raise InvalidInput("is listed twice", field=f"{field}.url")
            secret = os.environ.get(webhook.secret_env, "")
            self._signers[webhook.url] = _signer(secret, f"{field}.secret_env: {webhook.secret_env}")
        own = settings.webhook_secret
        self._callers_signer = None if own is None else _signer(own.get_secret_value(), _CALLERS_SECRET)

    def deliveries_of(self, event: EventRow) -> list[DeliveryRow]:
        secrets = {event.webhook: _CALLERS_SECRET} if event.webhook else {}
        secrets |= {hook.url: hook.secret_env for hook in self._webhooks if event.type in hook.events}
        payload = {"type": event.type, "timestamp": event.created_at, "data": event.data}
        body = orjson.dumps(payload, option=orjson.OPT_UTC_Z).decode()
        return [
            DeliveryRow(event_id=event.id, url=url, secret_env=secret_env, body=body)
            for url, secret_env in secrets.items()
        ]

    def signer_for(self, delivery: DeliveryRow) -> Signer:
        """By today's settings. Raises `InvalidInput` if they no longer let the delivery out."""
        if delivery.secret_env != _CALLERS_SECRET:
            if delivery.url not in self._signers:
                raise InvalidInput("this webhook is no longer in the config")
            return self._signers[delivery.url]
        if delivery.url not in self._signers:
            AllowedUrls(self._settings).check(delivery.url, "webhook")
        if self._callers_signer is None:
            raise InvalidInput("isn't set", field=_CALLERS_SECRET)
        return self._callers_signer


def _signer(secret: str, field: str) -> Signer:
    advice = 'make one with `echo "whsec_$(openssl rand -base64 32)"`'
    encoded = secret.strip().removeprefix("whsec_").rstrip("=")
    if not secret:
        raise InvalidInput(f"isn't set; {advice}", field=field)
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if len(key) < _SHORTEST_SECRET_BYTES:
        raise InvalidInput(
            f"must be whsec_ and at least {_SHORTEST_SECRET_BYTES} bytes in base64; {advice}", field=field
        )
    return Signer(key)
