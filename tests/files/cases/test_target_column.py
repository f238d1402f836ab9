"""A sheet that holds a system's replies beside the right answers."""

import pytest

from sluicegate.files.cases import read_cases


@pytest.mark.parametrize(
    "header",
    [
        "Expected Response,Answer",
        "Expected result,output",
        "Golden answer,answer",
        "ideal,answer",
        "true_label,label",
    ],
)
def test_the_column_that_says_it_is_right_is_the_target(tmp_path, header):
    (tmp_path / "cases.csv").write_text(f"question,{header}\nCapital of Peru?,Lima,Quito\n")
    assert [case.target for case in read_cases(tmp_path / "cases.csv").cases] == ["Lima"]
