import sys

import pytest


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    """Loading a plugin file adds its folder to the path."""
    monkeypatch.setattr(sys, "path", sys.path.copy())
