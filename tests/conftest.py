import os

import pytest

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

import tiny  # noqa: E402
from helpers import lesson, opinion_lesson  # noqa: E402
from transformers import pipeline  # noqa: E402

import dtsa_coref  # noqa: E402
from dtsa_coref.cli import main  # noqa: E402


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    return {name: tiny.save_encoder(name, tmp_path_factory.mktemp(name)) for name in tiny.FAMILIES}


@pytest.fixture(scope="session")
def tiny_model(encoders, tmp_path_factory):
    """The folder of a checkpoint that knows `lesson()` by heart."""
    folder = tmp_path_factory.mktemp("tiny")
    tiny.overfit(encoders["roberta"], lesson()).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def opinion_model(encoders, tmp_path_factory):
    """The folder of a checkpoint that knows `opinion_lesson()` by heart."""
    folder = tmp_path_factory.mktemp("opinions")
    tiny.overfit(encoders["roberta"], opinion_lesson()).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def small():
    return pipeline("target-sentiment", model=dtsa_coref.checkpoint("small"), dtype="float32")


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, checks its exit status, and returns what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run
