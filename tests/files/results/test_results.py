import pytest

from sluicegate.core.errors import InvalidInput
from sluicegate.files.results import read_results
from tests.files.helpers import workbook


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        path = tmp_path / "results.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_results(path)

    return write_and_read


FORMS = {
    "wide": "case_id,task,judge\n1,1,0.5\n2,0,\n1,0,0.25\n",
    "lone column": "id,answer,prediction,Correct,judge\n1,4,4,TRUE,50%\n2,5,6,no,n/a\n1,4,3,fail,25%\n",
    "task names": "id,task,pass,judge\n1,gsm,true,.5\n2,gsm,false,\n1,gsm,false,.25\n",
    "German Excel": "Ergebnis\n\nCASE ID;SCORE;JUDGE\r\n1;1,000;0,5\r\n2;FALSCH;\r\n1;0;0,25\r\n",
    "long": "case_id,metric,value\n1,task,1\n1,judge,.5\n2,task,0\n2,judge,\n1,task,0\n1,judge,.25\n",
    "repeats": "id,repeat,scorer,score\n1,0,task,1\n2,0,task,0\n1,1,judge,.25\n1,0,judge,.5\n1,1,task,0",
    "dotted": "case_id,ms,scores.task,scores.judge\n1,9,1,0.5\n2,9,0,\n1,9,0,0.25\n",
    "nested": '{"case_id":1,"ms":9,"scores":{"task":{"value":"C"},"judge":0.5}}\n'
    '{"case_id":"2","scores":{"task":false,"judge":null}}\n{"case_id":1,"scores":{"task":0,"judge":0.25}}',
    "wrapped": '{"results":[{"id":1,"score":1,"judge":0.5},{"id":2,"score":0,"judge":NaN},'
    '{"id":1,"score":0,"judge":0.25}]}',
    "workbook": workbook(S=[["case_id", "task", "judge"], [1, True, 0.5], [2, False], [1, 0, 0.25]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_results(read, form):
    assert read(FORMS[form]) == [
        {"case_id": "1", "scores": {"task": 1, "judge": 0.5}},
        {"case_id": "2", "scores": {"task": 0}},
        {"case_id": "1", "scores": {"task": 0, "judge": 0.25}},
    ]


def test_our_own_export(read):
    assert read(
        "episode_id,case_id,repeat,status,stop_reason,total_reward,task,loops,answer\n"
        "e1,007,0,scored,done,2.5,1.0,3,0.5\ne2,007,1,errored,,,,,\n"
    ) == [
        {"case_id": "007", "scores": {"task": 1, "loops": 3, "answer": 0.5}},
        {"case_id": "007", "scores": {}},
    ]


def test_tags(read):
    assert read('id,score,tags\na,1,"x, y"\n') == [
        {"case_id": "a", "scores": {"task": 1}, "tags": ["x", "y"]}
    ]


@pytest.mark.parametrize("row", ["a;0.5;1,234", "a;0,5;1.234", "a;0,5;1 234"])
def test_thousands_follow_the_files_decimal_mark(read, row):
    assert read(f"id;task;tokens\n{row}\n")[0]["scores"] == {"task": 0.5, "tokens": 1234}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,score\na,1\n", "no case_id column among 'name', 'score'"),
        ("id,note\na,fine\n", "no scores among"),
        ("id,judge\na,1\nb,0\nc,#DIV/0!\n", "row 4: the score 'judge' is '#DIV/0!'"),
        ("id;score\na;1,000\n", "row 2: the score 'score' is '1,000'"),
        ("id,score\n,1\n", "row 2: the case id"),
        ("id,score\na,1\nAverage,1\n", "row 3: 'Average' looks like a summary"),
        ("id,model,score\na,old,1\na,new,0\n", "names 'old', 'new'"),
        ('{"id": "a", "scores": [1]}', "line 1: scores must be an object"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(read, content, cause):
    with pytest.raises(InvalidInput, match=rf"results\.csv: .*{cause}"):
        read(content)
