import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """The folder of what recordings/record_exports.py wrote with TensorFlow 1.15."""
    folder = tmp_path_factory.mktemp("exports")
    with tarfile.open(Path(__file__).parent / "recordings/exports.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder
