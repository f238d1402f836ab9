"""What a tally keeps about the agent's own replies: the models that gave them, and settings left out."""

import hashlib
from collections.abc import Mapping, MutableMapping

SERVED = "served:"
"""Before the model that replies named."""
ONLY_MODEL = "only_model:"
"""Before the one model that a server lists, if its replies only echo the request."""
LEFT_OUT = "left_out:"
"""Before a setting that wasn't sent, as the model doesn't take it."""

OTHERS = "(others)"
MOST_NAMES = 20
LONGEST_NAME = 300


def storable_name(name: str) -> str:
    """A server's text, made short and printable. Names that differ stay different."""
    if len(name) <= LONGEST_NAME and name.isprintable():
        return name
    digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=6).hexdigest()
    start = "".join(filter(str.isprintable, name[: LONGEST_NAME - len(digest) - 1]))
    return f"{start}…{digest}"


def commonest(amounts: Mapping[str, float], prefix: str) -> dict[str, int]:
    """Replies by name, the commonest first. Names past the limit are counted together."""
    counts = {name[len(prefix) :]: int(n) for name, n in amounts.items() if name.startswith(prefix)}
    others = counts.pop(OTHERS, 0)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    others += sum(count for _, count in ranked[MOST_NAMES:])
    return dict(ranked[:MOST_NAMES]) | ({OTHERS: others} if others else {})


def drop_rare_names(amounts: MutableMapping[str, float]) -> None:
    """Or a server that names another model in each reply would make a tally grow with its run."""
    for prefix in (SERVED, ONLY_MODEL, LEFT_OUT):
        kept = commonest(amounts, prefix)
        for name in [name for name in amounts if name.startswith(prefix)]:
            del amounts[name]
        amounts.update({prefix + name: count for name, count in kept.items()})
