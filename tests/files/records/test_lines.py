"""A log's lines that aren't UTF-8 are read in one code page, or count as damaged."""

import io

import pytest

from sluicegate.files.records.lines import log_lines, parse_entry


def read(data):
    warnings = []
    return [line.strip() for line in log_lines(io.BytesIO(data), None, warnings)], warnings


def test_a_short_line_is_read_in_the_code_page_that_the_others_show():
    lines = ["Да", *["Какая столица России и где она находится?"] * 3]
    found, [warning] = read("café\n".encode() + "\n".join(lines).encode("cp1251"))
    assert found == ["café", *lines] and "guessed" in warning


def test_a_line_in_a_doubtful_code_page_is_left_out():
    found, [warning] = read("café\n".encode() + "question,answer,Größe der Straße: Äpfel,a".encode("cp850"))
    assert found == ["café", "?"] and "set `encoding`" in warning and "left out" in warning


@pytest.mark.parametrize("zeros", [2, 200])
def test_zeros_at_the_start_lose_no_line(zeros):
    lines = log_lines(io.BytesIO(b"\0" * zeros + b'{"a":1}\n{"a":2}\n'), None)
    assert [*map(parse_entry, lines)] == [{"a": 1}, {"a": 2}]
