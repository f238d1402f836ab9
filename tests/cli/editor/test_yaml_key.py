import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sluicegate.core.errors import InvalidInput
from sluicegate_cli.shipping.editor.yaml_edit import YamlValue
from sluicegate_cli.shipping.editor.yaml_key import Change, check_key, restore_key, write_key

SERVING = "# Café serving\n\ndefault_model:   old   # live\nlimits:\n    rpm: 0600\n    tags: [a,  'b']\n"


@pytest.fixture
def path(tmp_path):
    file = tmp_path / "serving.yaml"
    file.write_text(SERVING)
    return file


@pytest.mark.parametrize(
    ("before", "key", "previous", "after"),
    [
        ("m: 'old' # c\n", "m", "old", "m: 'new' # c\n"),
        ('"m": "old"', "m", "old", '"m": "new"'),
        ("m:\told\t# c\n", "m", "old", "m:\tnew\t# c\n"),
        ("m:\n  # why\n  old\nb: 1\n", "m", "old", "m:\n  # why\n  new\nb: 1\n"),
        ("m: >-\n  old\n\nb: 1\n", "m", "old", "m: new\n\nb: 1\n"),
        ("m:\nb: 1\n", "m", None, "m: new\nb: 1\n"),
        ("m:  # none yet\n", "m", None, "m: new  # none yet\n"),
        ("m: ~\n", "m", None, "m: new\n"),
        ("m: &live !!str old\nb: *live\n", "m", "old", "m: &live !!str new\nb: *live\n"),
        ("b: &base old\nm: *base\n", "m", "old", "b: &base old\nm: new\n"),
        ("---\nm: old\nb: !ENV x\n---\n", "m", "old", "---\nm: new\nb: !ENV x\n---\n"),
        ("m: old\na:\n  m: old\n", "a.m", "old", "m: old\na:\n  m: new\n"),
        ("a:\n  b.m: old\n", "a.b.m", "old", "a:\n  b.m: new\n"),
        ("a:\n- m: old\n- m: old\n", "a.1.m", "old", "a:\n- m: old\n- m: new\n"),
        ("a: {m: old, b: 1}\n", "a.m", "old", "a: {m: new, b: 1}\n"),
        ('{"m": null}', "m", None, '{"m": "new"}'),
        ('{"b": 1}', "m", None, '{"m": "new", "b": 1}'),
        ("", "m", None, "m: new\n"),
        ("# c\n", "m", None, "# c\nm: new\n"),
        ("b: 1 # c", "m", None, "b: 1 # c\nm: new"),
        ("a:\r\n   b:\r\n   - 1\r\nc: 2\r\n", "a.m", None, "a:\r\n   b:\r\n   - 1\r\n   m: new\r\nc: 2\r\n"),
    ],
)
def test_only_the_value_changes_and_rollback_gives_the_same_bytes(path, before, key, previous, after):
    path.write_bytes(before.encode())
    check_key(path, key)
    assert write_key(path, "new", key=key) == Change(previous, "new")
    assert path.read_bytes() == after.encode()
    assert restore_key(path, key=key) == Change("new", previous)
    assert path.read_bytes() == before.encode()
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encoding_and_line_ends_are_kept(path, encoding, newline):
    text = SERVING.replace("\n", newline)
    path.write_bytes(text.encode(encoding))
    write_key(path, "org/new:8b")
    assert path.read_bytes() == text.replace("old", "org/new:8b").encode(encoding)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(["m: old\nb: 1\n", "m: 'old'\nb: 1\n", "{m: old, b: 1}", "b: 1\n"]),
    st.text() | st.sampled_from(["no", "1.10", "null", "a: b", "a #b", "a,b", "a:", "2026-01-01", "*x"]),
)
def test_any_value_reads_back_as_the_same_text(text, value):
    assert yaml.safe_load(YamlValue(text, "m").set_to(value).text) == {"m": value, "b": 1}


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from([*"m:\n -#&*!|>{}[],'\"?\t\r", "m: ", "a: ", "\n  ", "---\n"])).map("".join))
def test_any_text_is_changed_or_refused(text):
    try:
        changed = YamlValue(text, "m").set_to("new")
    except InvalidInput as error:
        assert "\n" not in str(error)
    else:
        assert YamlValue(changed.text, "m").value == "new"


def test_rollbacks_walk_back_in_order_and_keep_other_edits(path):
    for number in range(11):
        write_key(path, f"v{number}")
        assert write_key(path, f"v{number}") == Change(f"v{number}", f"v{number}")
    assert path.with_name("serving.yaml.default_model.1.bak").read_text() == SERVING
    write_key(path, "fast", key="limits.tier")
    path.write_text("# edited\n" + path.read_text())

    assert [restore_key(path).new for _ in range(11)] == [*(f"v{n}" for n in range(9, -1, -1)), "old"]
    assert path.read_text() == f"# edited\n{SERVING}    tier: fast\n"
    with pytest.raises(InvalidInput, match="no backup of default_model"):
        restore_key(path)


def test_symlink_and_mode_are_kept(path):
    path.chmod(0o640)
    link = path.with_name("link.yaml")
    link.symlink_to(path.name)
    write_key(link, "new")
    assert link.is_symlink()
    assert "new" in path.read_text()
    assert {file.stat().st_mode & 0o777 for file in path.parent.iterdir()} == {0o640}


def test_a_write_cut_short_leaves_the_file_whole_and_one_step_to_undo(path, monkeypatch):
    replace = Path.replace

    def disk_fills(source, target):
        if target == path:
            raise OSError(28, os.strerror(28))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", disk_fills)
        with pytest.raises(InvalidInput, match="No space left"):
            write_key(path, "new")
    assert path.read_text() == SERVING
    write_key(path, "new")
    restore_key(path)
    assert list(path.parent.iterdir()) == [path]


def test_writers_at_the_same_time_lose_nothing(path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write_key(path, "x", key=f"k{number}"), range(16)))
    assert {f"k{number}" for number in range(16)} < set(yaml.safe_load(path.read_text()))


@pytest.mark.parametrize(
    ("text", "key", "cause"),
    [
        ("a: [1\nb: 2\n", "m", "invalid YAML on line 2"),
        ("m:\xa0a\nb: 1\n", "m", "no-break spaces"),
        ("m: a\nm: b\n", "m", "ambiguous"),
        ("m: a\n---\nm: b\n", "m", "2 YAML documents"),
        ("m:\n  name: a\n", "m", "holds a mapping"),
        ("m: !ENV MODEL\n", "m", "tag !ENV"),
        ("just text\n", "m", "holds a value, not keys"),
        ("a: &x {m: old}\nb: *x\n", "b.m", "b holds an alias"),
        ("serving: {m: a}\n", "servng.m", "did you mean 'serving'"),
        ("Default-Model: a\n", "default_model", "Default-Model"),
        ("m: a\n", "m.", "is not a key"),
        ("[" * 200, "m", "nested more than"),
    ],
)
def test_an_unusable_file_is_refused_and_left_alone(path, text, key, cause):
    path.write_text(text)
    with pytest.raises(InvalidInput, match=cause):
        check_key(path, key)
    with pytest.raises(InvalidInput, match=cause):
        write_key(path, "new", key=key)
    assert [file.read_text() for file in path.parent.iterdir()] == [text]


def test_a_missing_file_or_a_folder_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"nope\.yaml: .*No such file"):
        check_key(tmp_path / "nope.yaml")
    with pytest.raises(InvalidInput, match="not a file"):
        check_key(tmp_path)
