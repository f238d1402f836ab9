import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.records.documents import read_document


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="spec.yaml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(path)

    return write_and_read


@pytest.mark.parametrize(
    "text", ["no", "on", "007", "1:30", "2024-02-01", "0x10", "1_000", ".inf", "+49", "="]
)
def test_yaml_keeps_text_as_typed(read, text):
    assert read(f"{text}: {text}") == {text: text}


def test_yaml_types(read):
    values = read("[1e-3, 0.50, -2, 0, true, False, ~, '1', !!str 2, 1.e3, .5]")
    assert repr(values) == "[0.001, 0.5, -2, 0, True, False, None, '1', '2', 1000.0, 0.5]"
    assert read("{target: 3.10, answer: 3.1, top_p: 0.90}") == {"target": "3.10", "answer": 3.1, "top_p": 0.9}


def test_anchors_and_merges(read):
    document = read("a: &x {m: 1, t: [0]}\nb: {m: 2, <<: *x}")
    assert document == {"a": {"m": 1, "t": [0]}, "b": {"m": 2, "t": [0]}}
    assert document["a"]["t"] is not document["b"]["t"]


@pytest.mark.parametrize(
    "text", ["---\nagent:\n  model: café\n", '// mine\n{\n\t"agent": {"model": "café"}\n}\n']
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
@pytest.mark.parametrize("name", ["spec.yaml", "spec.json"])
def test_documents_as_people_save_them(read, text, encoding, line_end, name):
    text += "# Évalue le modèle qui répond aux clients du café, dès qu’il a été entraîné.\n" * 20
    assert read(text.replace("\n", line_end).encode(encoding), name) == {"agent": {"model": "café"}}


def test_an_empty_document_is_none(read):
    assert read("# nothing\n") is None


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
REFUSED = {
    "line 3: the key 'a' appears twice": "a: 1\nb: 2\na: 3",
    "the key 'a' twice": '{"a": 1, "a": 2}',
    "line 3: a second document": "a: 1\n---\nb: 2",
    "line 2: .*spaces, not tabs": "a:\n\tb: 1",
    "line 2: .*no-break space": "a: 1\nb:\xa02\nc: 3",
    "line 1: not valid YAML": "a: 'b\nc: d\n",
    "line 2: .*control characters": "a: é\nb: \x1b",
    "line 1, column 9: not valid JSON": '{"a": 1 "b": 2}',
    "NaN or infinite": '{"max_cost_usd": NaN}',
    "isn't supported": "a: !!python/name:builtins.print ''",
    "begins with { or": "template: {{ input }}",
    "no anchor 'a'": "&a [*a]",
    "aliases expand": ALIASES,
    "nested more than 64": DEEP_ALIASES,
    "line 1: values are nested": "a: " + "[" * 200,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(read, cause):
    with pytest.raises(InvalidInput, match=rf"spec\.txt: .*{cause}"):
        read(REFUSED[cause], "spec.txt")
