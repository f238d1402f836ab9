"""Fills the manual's tables from the code that they describe: `python -m docs.generate [PAGE…]`.

A page marks a table's place with two comments, and whatever stands between them is replaced:

    <!-- generated: fields Agent without=price -->
    <!-- end generated -->

The first word names one of `SOURCES` in `sources.py`. The rest are that function's arguments, split as a
shell would split them.
"""
