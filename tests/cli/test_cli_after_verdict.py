import pytest

from tests.cli.harness import write_questions

BEFORE = "# what serving reads\ndefault_model: old,echo=0  # keep me\nreplicas: 2\n"
AFTER = BEFORE.replace("old,", "new,")


@pytest.fixture
def serving(tmp_path):
    path = tmp_path / "serving.yaml"
    path.write_text(BEFORE)
    return path


@pytest.fixture
def gate(cli, at_model, tmp_path):
    cases = write_questions(tmp_path / "questions.csv", 20)

    def call(baseline, candidate, *more, margin=0.3):
        sides = "--baseline", baseline, "--candidate", candidate
        return cli("gate", *sides, *at_model, "--cases", cases, "--margin", margin, *more)

    return call


@pytest.fixture
def deployment(cli, at_model, tmp_path):
    assert cli("deployments", "set", tmp_path.name, "--model", "old,echo=0", *at_model).code == 0
    return tmp_path.name


def model_of(cli, deployment):
    return cli("deployments", "show", deployment, "--json").json["agent"]["model"]


def test_an_approval_moves_deployment_and_file_and_a_rollback_restores_both(cli, gate, deployment, serving):
    result = gate(f"deployment:{deployment}", "new,echo=0", "--apply", "--write", serving, "--json")
    assert (result.code, result.json["verdict"]) == (0, "approve")
    assert result.json["shipping"]["state"] == "in_service"
    assert (model_of(cli, deployment), serving.read_text()) == ("new,echo=0", AFTER)
    assert cli("deployments", "rollback", deployment, "--write", serving).code == 0
    assert (model_of(cli, deployment), serving.read_text()) == ("old,echo=0", BEFORE)
    history = cli("deployments", "show", deployment).out.splitlines()[-3:]
    assert [line.split()[1] for line in history] == ["set", "apply", "rollback"]
    assert deployment in cli("deployments", "list").out


@pytest.mark.parametrize(
    ("candidate", "margin", "code"),
    [("new,echo=1", 0.3, 1), ("new,echo=0", 0.01, 3), ("m,status=401", 0.3, 4)],
)
def test_only_an_approval_changes_anything(cli, gate, deployment, serving, candidate, margin, code):
    result = gate(f"deployment:{deployment}", candidate, "--apply", "--write", serving, margin=margin)
    assert result.code == code
    assert cli("gates", "apply", result.id_of("gate"), "--write", serving).code == code
    assert (model_of(cli, deployment), serving.read_text()) == ("old,echo=0", BEFORE)
    assert not list(serving.parent.glob("*.bak"))


def test_the_file_works_without_a_deployment(cli, gate, serving):
    serving.write_text(nested := "serving:\n  model: old,echo=0\n")
    file = "--write", serving, "--key", "serving.model"
    gate_id = gate("old,echo=0", "new,echo=0").id_of("gate")
    assert "--write" in cli("gates", "apply", gate_id).error(2)
    assert cli("gates", "apply", gate_id, *file, "--json").json["outcome"] == "deployed"
    assert serving.read_text() == "serving:\n  model: new,echo=0\n"
    assert cli("deployments", "rollback", *file).code == 0
    assert serving.read_text() == nested
    assert "no backup" in cli("deployments", "rollback", *file).error(2)


def test_a_rollback_that_keeps_the_model_leaves_the_file(cli, gate, deployment, serving, at_model):
    gate(f"deployment:{deployment}", "new,echo=0", "--apply", "--write", serving)
    cli("deployments", "set", deployment, "--model", "new,echo=0", *at_model, "--param", "temperature=0")
    assert cli("deployments", "rollback", deployment, "--write", serving).code == 0
    assert serving.read_text() == AFTER


def test_a_rollback_of_a_model_that_was_never_written_leaves_the_file(
    cli, gate, deployment, serving, at_model
):
    gate(f"deployment:{deployment}", "new,echo=0", "--apply", "--write", serving)
    cli("deployments", "set", deployment, "--model", "unwritten", *at_model)
    assert cli("deployments", "rollback", deployment, "--write", serving).code == 0
    assert (model_of(cli, deployment), serving.read_text()) == ("new,echo=0", AFTER)


def test_a_gate_whose_deployment_has_moved_writes_nothing(cli, gate, deployment, serving, at_model):
    gate_id = gate(f"deployment:{deployment}", "new,echo=0").id_of("gate")
    cli("deployments", "set", deployment, "--model", "other", *at_model)
    assert "has moved" in cli("gates", "apply", gate_id, "--write", serving).error(2)
    assert serving.read_text() == BEFORE


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--write", "missing.yaml"], "missing.yaml"),
        (["--write", "serving.yaml", "--key", "replicas.x"], "replicas"),
        (["--key", "model"], "needs --write"),
        (["--apply"], "needs a deployment"),
        (["--markdown", "nowhere/report.md"], "no folder nowhere"),
    ],
)
def test_what_would_fail_after_the_verdict_is_refused_before_spending(
    gate, serving, model_server, flags, cause
):
    assert cause in gate("old,echo=0", "new,echo=0", *flags).error(2)
    assert model_server.stats()["requests"] == 0
