import pytest

from sluicegate.envs.chat.arguments import check_words, differences, matches


@pytest.mark.parametrize(
    ("expected", "fits", "misfits"),
    [
        ({"$exact": "/srv/Data"}, ["/srv/Data"], ["/srv/data", "/srv/Data ", None]),
        ({"$exact": {"tags": ["A", 1]}}, [{"tags": ["A", 1.0]}], [{"tags": ["a", 1]}]),
        ({"$exact": {"$any_of": ["A", {"$contains": "B"}]}}, ["A", "aBc"], ["a", "abc"]),
        ({"$any_order": ["egg", "ham"]}, [["Ham", "egg"]], [["egg"], ["egg", "egg"], "egg", {}]),
        ({"$any_order": [{"$any": True}, "egg"]}, [["egg", "ham"]], [["ham", "ham"]]),
        ({"$exact": {"$any_order": ["A", "a"]}}, [["a", "A"]], [["a", "a"]]),
        ({"$any_order": []}, [[]], [[1], {"$any_order": []}]),
    ],
)
def test_exact_and_any_order(expected, fits, misfits):
    check_words({"x": expected})
    assert all(matches({"x": expected}, {"x": value}) for value in fits)
    assert not any(matches({"x": expected}, {"x": value}) for value in misfits)
    assert not matches({"x": expected}, {})
    assert matches({"x": {"$optional": expected}}, {})


def test_a_difference_is_told_in_words():
    expected = {"path": {"$exact": "Data"}, "items": {"$any_order": [1, 2]}}
    assert [str(each) for each in differences(expected, {"path": "data", "items": [1]})] == [
        'path was "data", expected "Data"',
        "items was [1], expected [1, 2] in any order",
    ]


@pytest.mark.parametrize("misused", ["egg", [0] * 201, [{"$optional": 1}]])
def test_any_order_takes_a_short_list_of_values(misused):
    with pytest.raises(ValueError, match=r"^items\b.*: \$"):
        check_words({"items": {"$any_order": misused}})
