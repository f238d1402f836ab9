"""Flags that are given twice."""

import pytest
import typer
from typer.core import TyperOption

from sluicegate_cli.parsing.app import COMMANDS, load_command
from tests.cli.harness import write_questions


def flags_that_take_one_value():
    for name in COMMANDS:
        top = typer.main.get_command(load_command(name))
        commands = {(name, sub): each for sub, each in getattr(top, "commands", {}).items()}
        for words, command in (commands or {(name,): top}).items():
            for flag in command.params:
                if isinstance(flag, TyperOption) and not (flag.multiple or flag.is_flag):
                    yield words, flag.opts


def test_no_flag_of_any_command_drops_a_value(cli):
    found = list(flags_that_take_one_value())
    assert (("gate",), ["--baseline"]) in found
    assert (("runs", "export"), ["--output", "-o"]) in found
    for words, spellings in found:
        error = cli(*words, f"{spellings[0]}=one", spellings[-1], "two").error(2)
        assert error == f'{spellings[0]}: was given twice, as "one" and as "two"; keep one'


def test_a_switch_cannot_be_both_on_and_off(cli):
    error = cli("gate", "--early-stop", "--no-early-stop").error(2)
    assert error == "give --early-stop or --no-early-stop, not both"


@pytest.mark.parametrize(
    "command",
    ["run --model m --param", "run --model m --option", "run --model m --label", "runs list --label"],
)
def test_one_name_cannot_have_two_values(cli, command):
    *words, flag = command.split()
    error = cli(*words, flag, "a=1", flag, "b=1", flag, "a=2").error(2)
    assert error == f'{flag}: was given twice, as "a=1" and as "a=2"; keep one'


def test_match_cannot_contradict_the_option_that_it_stands_for(cli):
    error = cli("run", "--model", "m", "--match", "exact", "--option", "match=number").error(2)
    assert '"exact" and as "--option match=number"' in error


def test_the_same_value_twice_counts_once(cli, at_model, tmp_path):
    write_questions(tmp_path / "q.csv", 3)
    flags = "--baseline echo --candidate echo --cases q.csv --signal task --label a=1 --rule threshold --json"
    gate = cli("gate", *[*flags.split(), *at_model] * 2).json
    assert (gate["cases_total"], len(gate["signals"]), gate["labels"]) == (3, 1, {"a": "1"})


def test_a_value_that_looks_like_a_flag_is_no_repeat(cli, at_model):
    assert cli("run", "--system-prompt", "--model", "--model", "echo", *at_model, "--dry-run").code == 0
