from types import SimpleNamespace

from sluicegate_cli.against.outcomes import tell_nothing_differs
from sluicegate_cli.against.sides import Comparison


def test_a_notice_mentions_nobody_when_nothing_differs(tmp_path):
    comparison = Comparison(SimpleNamespace(name="main"), notices=["@ann's #12\n\n<b>"])
    reports = SimpleNamespace(markdown=tmp_path / "report.md", html=None, junit=None)
    tell_nothing_differs(comparison, reports, as_json=False)
    assert reports.markdown.read_text("utf-8").endswith("<p>@\u200bann&#x27;s #\u200b12 &lt;b&gt;</p>\n")
