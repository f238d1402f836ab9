"""Lets a new run take stored plays of the same agent, case by case.

`agents` tells which runs are of the same agent, `served` which model has been answering it, and `finding`
chooses the plays. `add_run` stores the choice, and workers copy and score each play as in a rescoring.
"""
