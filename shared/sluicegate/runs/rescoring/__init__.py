"""A play is kept, and a score is derived from it.

`keys` tells which stored plays serve a case, and `plan` what must be scored again. `rows` stores a run that
takes them over, and `sources` reads them for its episodes. `catching_up` does the same for unfinished work.
"""
