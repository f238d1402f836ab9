"""Gate a candidate against the agent in service, and deploy it if it is approved.

Start `sluicegate serve`, set SLUICEGATE_URL=http://127.0.0.1:8000, and run this with a model's name.
"""

import sys

from sluicegate import Client, NotFound

with Client() as client:
    try:
        client.get_deployment("assistant")
    except NotFound:
        client.set_deployment("assistant", "scripted/careful")
    gate = client.create_gate({"baseline": {"deployment": "assistant"}, "candidate": sys.argv[1]})
    gate = client.wait_for_gate(gate.id)
    print(gate.reason)
    for case in client.list_gate_cases(gate.id, change="worse"):
        print(f"{case.case_id}: {case.delta:+.2f}, from step {case.first_difference}")
    print(client.apply_gate(gate.id).outcome)

sys.exit(not gate.may_ship)
