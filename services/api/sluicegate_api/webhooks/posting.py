"""One attempt at one delivery."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from standardwebhooks.webhooks import Webhook as Signer
from yarl import URL

from sluicegate.proxies import proxy_for
from sluicegate.store.tables import DeliveryRow, now

if TYPE_CHECKING:
    import aiohttp

TIMEOUT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str
    """Quotes neither the URL, which may be a secret, nor the receiver."""
    final: bool = False


class Poster:
    def __init__(self) -> None:
        self._http: aiohttp.ClientSession | None = None

    async def aclose(self) -> None:
        if self._http:
            await self._http.close()

    async def post(self, delivery: DeliveryRow, whole_url: str, signer: Signer) -> Failure | None:
        import aiohttp  # Slow to import, and most commands have nothing to deliver.

        self._http = self._http or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=TIMEOUT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        sent_at = now()
        headers = {
            "content-type": "application/json",
            "user-agent": "sluicegate",
            "webhook-id": delivery.event_id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": signer.sign(delivery.event_id, sent_at, delivery.body),
        }
        try:
            url = URL(whole_url, encoded=True)  # Exactly what was checked, and a signed query stays valid.
            proxy = proxy_for(url.scheme, url.raw_host)
            async with self._http.post(
                url, data=delivery.body.encode(), headers=headers, allow_redirects=False, proxy=proxy
            ) as response:
                status = response.status
        except TimeoutError:
            return Failure(f"no reply within {TIMEOUT_SECONDS} s")
        except (aiohttp.ClientSSLError, aiohttp.ClientConnectorDNSError) as error:
            return Failure(f"can't connect: {error.os_error}")
        except aiohttp.ClientConnectorError as error:
            return Failure(
                f"can't connect: {os.strerror(error.errno) if error.errno else 'no address answers'}"
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            return Failure(f"no HTTP reply: {type(error).__name__}")
        if 200 <= status < 300:
            return None
        hint = "; redirects aren't followed" if 300 <= status < 400 else ""
        return Failure(f"HTTP {status}{hint}", final=status == 410)
