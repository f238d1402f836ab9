from sluicegate_cli.following import follow_gate
from sluicegate_cli.output.exits import Exit
from sluicegate_cli.output.terminal import err, out, print_json
from sluicegate_cli.parsing.options import Json
from sluicegate_cli.session import connect, ignore_settings
from sluicegate_cli.views.gates import show_gate, show_gate_page

_SPEC = {"baseline": "scripted/careful", "candidate": "scripted/hasty", "labels": {"demo": "true"}}
_OTHER_SERVERS = ("URL", "DATABASE_URL", "REDIS_URL", "API_KEYS", "CONFIG")


def demo(as_json: Json = False) -> Exit:
    """Gate a careful scripted agent against a hasty one. It needs no key, no network and no server."""
    ignore_settings(*(f"SLUICEGATE_{name}" for name in _OTHER_SERVERS))
    err.prose(
        "Two scripted agents, not models, prepare model releases. The careful one is in service, and reads "
        "the evidence first. The hasty one skips some. May it ship?"
    )
    with connect() as session:
        # No warnings: the only one would say that the demo has been run before.
        gate = follow_gate(session, lambda: session.client.create_gate(_SPEC), lambda _: None)
        if as_json:
            print_json(gate.model_dump(mode="json"))
        else:
            out.line()
            show_gate(session, gate)
            show_gate_page(session, gate)
    return Exit.OK if gate.verdict else Exit.FAILED
