from pathlib import Path

import yaml


def test_workers_know_which_variables_to_redact():
    services = yaml.safe_load((Path(__file__).parents[2] / "deploy/compose.yaml").read_text())["services"]
    api, worker = (services[name]["environment"] for name in ("api", "worker"))
    assert worker["SLUICEGATE_KEY_VARIABLES"] == api["SLUICEGATE_KEY_VARIABLES"]
