"""What is kept of a reply besides its words and its cost."""

from sluicegate.store.plays.turns import usage_of
from sluicegate.store.served import LONGEST_NAME, MOST_NAMES, OTHERS, SERVED, commonest, drop_rare_names
from sluicegate.store.tallies import Tally
from sluicegate_worker.episode.journal import turn_of
from sluicegate_worker.models.types import Reply, Spend


def reply(served, **more):
    spend = Spend(100, 10, None, 5.0, cached_tokens=0, reasoning_tokens=4)
    return Reply({"role": "assistant", "content": "yes"}, spend=spend, served_model=served, **more)


def test_only_the_agents_replies_count_as_served():
    app_call = turn_of(reply("a", only_model="a.gguf", left_out=["seed"]))
    app_call.kind = "app_call"
    others = [turn_of(reply("b", only_model="b.gguf"), role) for role in ("judge", "user")]

    usage = usage_of([turn_of(reply("a")), app_call, *others])

    assert usage.under("served:") == {"a": 2}
    assert usage.under("only_model:") == {"a.gguf": 1}
    assert usage.under("left_out:") == {"seed": 1}


def test_no_cached_tokens_is_not_the_same_as_an_unknown_number():
    assert turn_of(reply(None)).details == {"cached_tokens": 0, "reasoning_tokens": 4}


def test_long_or_unprintable_names_are_cut_and_stay_different():
    given = ["x" * 9000 + "a", "x" * 9000 + "b", "m\x00\x1b[2J", "m\ud800"]

    stored = usage_of([turn_of(reply(name)) for name in given]).under(SERVED)

    assert len(stored) == len(given)
    assert all(len(name) <= LONGEST_NAME and name.isprintable() for name in stored)


def test_a_tally_keeps_the_commonest_names_and_every_reply():
    tally = Tally({"calls": 1050, SERVED + "usual": 50})
    for batch in range(10):
        tally.add({f"{SERVED}{batch}-{n}": 1 for n in range(100)})
        drop_rare_names(tally)

    served = commonest(tally, SERVED)
    assert len(tally) == MOST_NAMES + 2
    assert (served["usual"], sum(served.values())) == (50, 1050)
    assert list(served)[-1] == OTHERS
