import shutil

import pytest

from batches import make_fits
from yrep.engine import pool


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch")
    return folder, make_fits(folder, 4)


@pytest.fixture
def fits(made, tmp_path, monkeypatch):
    """Four fits, named from the working folder."""
    shutil.copytree(made[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # As on the command line, whatever threads other tests have left.
    monkeypatch.setattr(pool, "can_fork", lambda: True)
    return made[1]
