import re
import shlex


def test_the_advice_to_add_cases_can_be_followed_as_printed(cli, at_model, tmp_path):
    def write(name, cases):
        (tmp_path / name).write_text("ask,answer\n" + "".join(f"Say [[w{n}]],w{n}\n" for n in range(cases)))

    write("few.csv", 20)
    write("more.csv", 80)
    sides = ("--baseline", "advised,echo=0", "--candidate", "advised-too,echo=0", *at_model)
    doubtful = cli("gate", *sides, "--cases", "few.csv", "--input-column", "ask")
    assert doubtful.code == 3 and "`rule: rounds` (--rule rounds)" in doubtful.out
    printed = re.findall(r"(?m)^  .*sluicegate ((?:suites import|redo) .*)$", doubtful.out)
    imported, again = (cli(*shlex.split(line.replace("FILE", "more.csv"))) for line in printed[:2])
    assert (imported.code, again.code) == (0, 0), (imported, again)
