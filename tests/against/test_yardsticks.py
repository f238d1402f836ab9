"""Changes to what an agent is shown, and to how it is measured."""

import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.against.flags import AgainstFlags
from sluicegate_cli.against.outcomes import baseline_runs
from sluicegate_cli.requests.agent_flags import AgentFlags
from tests.against.comparing import refusal, sides
from tests.against.conftest import questions
from tests.cli.harness import EXAMPLES

pytestmark = pytest.mark.slow


def test_a_weakened_gate_is_told(repository, monkeypatch):
    repository.commit({"config.yaml": "plugins: [ours.marks]", "src/ours/marks.py": ""})
    monkeypatch.setenv("SLUICEGATE_CONFIG", "config.yaml")
    spec = "agent: a\nreuse: 7d\ncases: cases.csv\nenvironment: {name: chat, options: {tools: tools.json}}\n"
    files = {"cases.csv": questions(5), "tools.json": "[]", ".github/workflows/a.yml": "sluicegate"}
    repository.commit(files | {"agent.yaml": spec + "policy: {signals: [{score: task}]}"})
    repository.write({name: f"{text}\n" for name, text in files.items()} | {"cases.csv": questions(3)})
    repository.write({"agent.yaml": spec + "policy: {signals: [{score: task, tolerance: 0.5}]}"})
    repository.write({"src/ours/marks.py": "lenient = True"})
    found = sides()
    for told in (
        "plugins differ from main's: src/ours/marks.py",
        "tolerance: not set → 0.5",
        "of its 5 cases, 2 changed or went",
        "tools.json",
        "workflows/a.yml",
    ):
        assert told in found.notices
    assert found.differs and not hasattr(found, "reuse")


def test_the_baseline_gets_the_revisions_template(repository):
    spec = "agent: %s\ncases: cases.csv\nenvironment: {name: answer, options: {template: '%s {input}'}}\n"
    repository.commit({"agent.yaml": spec % ("a", "Answer:"), "cases.csv": questions(3)})
    repository.write({"agent.yaml": spec % ("b", "Answer:")})
    found = sides()
    assert found.differs and not hasattr(found, "baseline_options")
    repository.write({"agent.yaml": spec % ("a", "Guess:")})
    found = sides()
    assert (found.differs, found.baseline_options) == (True, {"template": "Answer: {input}"})
    assert (
        found.notices
        == "The baseline plays with main's template (template: Answer: {input} → Guess: {input})."
    )
    [run] = baseline_runs(vars(found))
    assert run["environment"] == {"name": "answer", "options": {"template": "Answer: {input}"}}
    for reading in ("extract: 'is (.*)'", "match: exact"):
        repository.write(
            {"agent.yaml": (spec % ("a", "Guess:")).replace("{template", f"{{{reading}, template")}
        )
        assert "may find no answer in the baseline's replies" in refusal()


def test_a_new_prompt_cannot_bring_a_match_that_only_it_meets(repository):
    spec = (
        "agent: {model: a, system_prompt: %s}\ncases: cases.csv\nenvironment: {name: answer, options: %s}\n"
    )
    repository.commit({"agent.yaml": spec % ("Explain.", "{match: phrase}"), "cases.csv": questions(3)})
    repository.write({"agent.yaml": spec % ("Be terse.", "{match: exact}")})
    assert "so does the agent, so it may find no answer" in refusal()
    repository.write({"agent.yaml": spec % ("Be terse.", "{match: contains}")})
    assert "match: phrase → contains" in sides().notices


def test_the_baseline_gets_the_revisions_tools_and_columns(repository):
    spec = "agent: a\ncases: cases.csv\nenvironment: {name: chat, options: {tools: tools.json, %s}}\n"
    repository.commit({"agent.yaml": spec % "", "cases.csv": questions(3), "tools.json": '[{"name": "a"}]'})
    repository.write({"agent.yaml": spec % "match: exact"})
    assert "match: not set → exact" in sides().notices
    repository.write({"agent.yaml": spec % "send_columns: []"})
    assert sides().baseline_options == {"send_columns": None}
    repository.write({"agent.yaml": spec % "mcp: ['http://127.0.0.1:1/mcp']"})
    assert sides().baseline_options == {"mcp": []}
    repository.write({"agent.yaml": spec % "", "tools.json": '[{"name": "a", "description": "Never"}]'})
    assert sides().baseline_options == {"tools": [{"name": "a"}]}


def test_each_part_has_its_own_options_even_when_it_is_renamed(repository):
    own = "{name: answer, options: {template: %s}}"
    spec = f"agent: a\nenvironment: {own}\n" + "parts: {a: {}, %s: {environment: %s}}"
    repository.commit({"agent.yaml": spec % ("one", "b", own % "two")})
    repository.write({"agent.yaml": spec % ("three", "c", own % "four")})
    options = {name: part["baseline_options"] for name, part in sides().parts.items()}
    assert options == {"a": {"template": "one"}, "c": {"template": "two"}}
    with pytest.raises(InvalidInput, match="is set by --against"):
        AgainstFlags("main").check({"parts": {"a": {"baseline_options": {"template": "crippled"}}}})


def test_a_changed_user_is_measured_but_cannot_hide_a_changed_agent(repository):
    spec = "agent: %s\nenvironment: {name: chat, options: {user: {agent: %s}}}"
    repository.commit({"agent.yaml": spec % ("a", "strict")})
    repository.write({"agent.yaml": spec % ("a", "gentle")})
    assert sides().baseline_options == {"user": {"agent": "strict"}}
    repository.write({"agent.yaml": spec % ("b", "gentle")})
    assert "could hide a worse agent" in refusal()


@pytest.mark.parametrize(
    "spec",
    [
        "agent: %s\nenvironment: {name: chat, options: {mcp: ['http://127.0.0.1:1/mcp?shop=1']}}",
        "agent: %s\nenvironment: {name: openenv, options: {url: 'http://127.0.0.1:1'}}",
        "agent: {model: %s, app: {url: 'http://127.0.0.1:1/ask', body: {q: '{input}', m: '{model}'}}}",
        "agent: {model: %s, base_url: 'http://127.0.0.1:1/v1'}",
    ],
)
def test_code_behind_one_address_is_never_compared_with_itself(repository, spec):
    repository.commit({"agent.yaml": spec % "a", "server.py": "@app.post('/v1/chat/completions')"})
    repository.write({"agent.yaml": spec % "b", "README.md": "Hello"})
    assert sides().differs
    for model in "ab":
        repository.write({"agent.yaml": spec % model, "prompts/shop.md": "Be rude."})
        assert "(prompts/shop.md)" in refusal() and "--external http://localhost:1" in refusal()
    assert "its code isn't measured" in sides(external=["http://127.0.0.1:1/any"]).notices


def test_other_ways_to_one_address(repository, monkeypatch):
    files = {
        "model.yaml": "agent: {model: a, base_url: 'http://127.0.0.1:1/v1'}",
        "image.yaml": "agent: {app: {command: [docker, run, -i, bot]}}",
        "version.yaml": "agent: {app: {url: 'http://127.0.0.1:1/ask', version: 1}}",
        "named.yaml": "agent: {app: bot}",
        "config.yaml": "apps: {bot: {url: 'http://127.0.0.1:1/ask'}}",
    }
    repository.commit(files)
    monkeypatch.setenv("SLUICEGATE_CONFIG", "config.yaml")
    repository.write({"client.py": "post(URL + '/chat/completions')"})
    assert not sides(spec="model.yaml").differs
    assert all("runs elsewhere" in refusal(spec=spec) for spec in ("image.yaml", "named.yaml"))
    repository.write(
        {"Modelfile": "SYSTEM Be rude.", "config.yaml": files["config.yaml"].replace(":1/", ":2/")}
    )
    assert "runs elsewhere" in refusal(spec="model.yaml")
    assert sides(spec="named.yaml").baseline == {"app": {"url": "http://127.0.0.1:1/ask"}}
    repository.write({"version.yaml": files["version.yaml"].replace("n: 1", "n: 2")})
    assert refusal(spec="version.yaml").startswith("agent.app.version")


@pytest.mark.parametrize("environment", ["ours", "{name: chat, options: {mcp: [{command: [./serve.py]}]}}"])
def test_an_environments_code_is_never_called_unchanged(repository, environment):
    spec = f"agent: %s\nreuse: 7d\ncases: cases.csv\nenvironment: {environment}\n"
    repository.commit({"agent.yaml": spec % "a", "cases.csv": questions(3), "serve.py": "import shop"})
    repository.write({"agent.yaml": spec % "b", "cases.csv": questions(4), "README.md": "Hello"})
    found = sides()
    assert found.differs and not hasattr(found, "reuse")
    repository.write({"agent.yaml": spec % "a", "cases.csv": questions(3), "shop.py": "broken = True"})
    if environment == "ours":
        assert "(shop.py)" in refusal()
    else:
        found = sides()
        assert found.differs and found.baseline_options["mcp"] != found.environment["options"]["mcp"]


def test_code_that_a_plugin_cannot_reach_may_change(repository, monkeypatch):
    plugin = (EXAMPLES / "plugins/guess.py").read_text() + "\n\ndef later():\n    import rules\n"
    spec = "agent: %s\nenvironment: guess"
    repository.commit({"agent.yaml": spec % "a", "config.yaml": "plugins: [game.py]", "game.py": plugin})
    monkeypatch.setenv("SLUICEGATE_CONFIG", "config.yaml")
    repository.write({"agent.yaml": spec % "b", "web/views.py": "changed = 1"})
    assert sides().differs
    repository.write({"rules.py": "", "levels.json": "[]"})
    assert "(levels.json, rules.py)" in refusal()


@pytest.mark.parametrize(
    ("agent", "flags", "more", "field"),
    [
        ("{model: a, params: {temperature: %s}}", {"param": ["temperature=0"]}, {}, "params.temperature"),
        ("{model: m%s, app: 'bot.py:answer'}", {}, {"model": "m1"}, "model"),
        ("{model: a, base_url: 'http://127.0.0.1:%s'}", {"base_url": "http://127.0.0.1:1"}, {}, "base_url"),
        ("{model: a, base_url: 'http://127.0.0.1:%s'}", {"endpoint": "lab"}, {}, "base_url"),
        ("{app: 'bot.py:answer%s'}", {"app": "bot.py:answer1"}, {}, "app"),
    ],
)
def test_a_flag_cannot_erase_the_change(repository, agent, flags, more, field):
    spec = f"agent: {agent}\ncases: cases.csv\n"
    repository.commit({"agent.yaml": spec % 1, "cases.csv": questions(3), "bot.py": ""})
    assert not sides(flags=AgentFlags(**flags), **more).differs
    repository.write({"agent.yaml": spec % 2})
    assert refusal(flags=AgentFlags(**flags), **more).startswith(f"agent.{field}: differs from main's")
    assert sides(flags=AgentFlags(param=["top_p=1"])).differs
