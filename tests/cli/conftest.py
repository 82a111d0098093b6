import io
import json
import shutil
from dataclasses import dataclass

import polars as pl
import pytest
from datasets import ROOT

from discrim.cli.main import run


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def table(self):
        assert self.status == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)

    @property
    def words(self):
        """Standard output, whatever its line breaks."""
        assert self.status == 0, self.err
        return " ".join(self.out.split())

    @property
    def refusal(self):
        assert (self.status, self.out) == (2, "")
        (message,) = (line for line in self.err.splitlines() if line.startswith("Error: "))
        return message


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder that holds the example files."""
    for path in (ROOT / "examples").glob("*.csv"):
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def discrim(capsys):
    """Runs a command line in this process. Further arguments are passed whole."""

    def command(line, *arguments):
        status = run([*line.split(), *arguments])
        return Ended(status, *capsys.readouterr())

    return command


@pytest.fixture
def iris():
    return pl.read_csv("iris.csv")
