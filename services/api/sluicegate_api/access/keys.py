"""The API keys in `SLUICEGATE_API_KEYS`, and the passes that browsers hold in their place."""

import hashlib
import hmac
import re
import time
from dataclasses import dataclass, field

from pydantic import SecretStr

from sluicegate.core.errors import InvalidInput

PASS_SECONDS = 12 * 3600
SCOPES = ("read", "write", "review", "gate")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")
_SECRET = re.compile(r"[!-~]+")
_PASS = re.compile(r"([0-9]{1,12})\.[0-9a-f]{64}")


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    scope: str
    """One of `SCOPES`."""
    digest: bytes = field(repr=False)
    """Digests all have one length, so comparing them doesn't tell a secret's."""

    @property
    def may_write(self) -> bool:
        return self.scope == "write"

    def new_pass(self) -> str:
        return self.pass_until(int(time.time()) + PASS_SECONDS)

    def pass_until(self, expiry: int) -> str:
        """Signed with the key itself: any replica can check it, and it dies with the key."""
        signature = hmac.digest(self.digest, f"sluicegate pass until {expiry}".encode(), "sha256")
        return f"{expiry}.{signature.hex()}"


class Keys:
    """Each look-up compares with every key, in constant time."""

    def __init__(self, setting: SecretStr | None) -> None:
        self._keys = [] if setting is None else _parse(setting.get_secret_value())

    def __bool__(self) -> bool:
        return bool(self._keys)

    def with_secret(self, secret: str) -> Key | None:
        digest = _digest(secret.strip())
        found = [key for key in self._keys if hmac.compare_digest(key.digest, digest)]
        return found[0] if found else None

    def with_pass(self, text: str) -> Key | None:
        parts = _PASS.fullmatch(text)
        if parts is None or (expiry := int(parts[1])) < time.time():
            return None
        found = [key for key in self._keys if hmac.compare_digest(key.pass_until(expiry), text)]
        return found[0] if found else None


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def _parse(setting: str) -> list[Key]:
    # In a malformed entry any part may be the secret, so messages give only its place.
    keys: list[Key] = []
    for place, entry in enumerate(setting.strip().removesuffix(",").split(","), 1):
        name, _, rest = entry.strip().partition(":")
        role, _, secret = rest.partition(":")
        key = Key(name, role, _digest(secret))
        if role not in SCOPES or not secret:
            fault = (
                "must look like name:read:secret or name:write:secret (the other scopes are review and gate)"
            )
        elif not _NAME.fullmatch(name):
            fault = "needs a name of up to 100 letters, digits and _ . @ -"
        elif not _SECRET.fullmatch(secret):
            fault = "has a space or a character outside ASCII in its secret; separate entries with commas"
        elif any(earlier.digest == key.digest for earlier in keys):
            fault = "has the same secret as an earlier one"
        else:
            keys.append(key)
            continue
        raise InvalidInput(f"entry {place} {fault}", field="SLUICEGATE_API_KEYS")
    return keys
