"""Plugins that do whatever the test tells them to, as Python source."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from sluicegate import ActionSpec, Environment, Options, Score, Scorer, Transition

TOOLS = [signal, subprocess, sys, time, Path, Score, Transition]
IMPORTED_BY = os.getpid()
SOURCE = {"type": "object", "properties": {"source": {"type": "string"}}, "required": ["source"]}


def segfault():
    ctypes.string_at(0)


def spin_holding_the_gil():
    sum(range(10**15))


def fail(message):
    raise ValueError(message)


class Script(Options):
    source: str = "None"


class Unruly(Environment):
    name = "unruly"
    Options = Script
    actions = (ActionSpec("run", parameters=SOURCE),)

    def reset(self, case):
        self.case = case
        return eval(case.input or "os.getpid()")

    def step(self, action):
        return eval(action.arguments["source"])

    def scores(self):
        return eval(self.case.target or "{'task': 1}")

    def close(self):
        eval(self.options.source)


class UnrulyScorer(Scorer):
    name = "unruly"
    Options = Script

    def score(self, trajectory):
        return eval(self.options.source)
