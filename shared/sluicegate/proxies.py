"""The proxy that `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` name for a host."""

import functools
from urllib.request import getproxies, proxy_bypass


@functools.lru_cache(maxsize=256)
def proxy_for(scheme: str, host: str) -> str | None:
    """aiohttp's own `trust_env` would start a thread for each call, and send what is in `.netrc`."""
    if host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(host):
        return None
    proxy = getproxies().get(scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
