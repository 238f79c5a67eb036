"""A `log_dir` on an S3 server, which runs in this process and listens on loopback."""

import itertools
import os
import threading
import time
import uuid

import fsspec
import keras
import pytest
from helpers import ROOT, data, fit, logged_steps, mlp, run_python
from keras.callbacks import LambdaCallback

from keras_initkit_reports import folders, uploads
from keras_initkit_reports.reading import read_reports

pytestmark = pytest.mark.backends("torch")  # the quickest to start a fit

X, Y = data(rows=48)  # 6 batches of 8
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1,localhost",
}


@pytest.fixture(scope="module")
def store():
    from moto.server import ThreadedMotoServer

    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        endpoint = "http://{}:{}".format(*server.get_host_and_port())
        patch.setitem(fsspec.config.conf, "s3", {"endpoint_url": endpoint})
        patch.setenv("FSSPEC_S3_ENDPOINT_URL", endpoint)
        filesystem = fsspec.filesystem("s3")
        filesystem.mkdir("bucket")
        yield filesystem
        server.stop()


@pytest.fixture
def url(store):
    return f"s3://bucket/{uuid.uuid4().hex}"


@pytest.fixture
def steps_in(store, tmp_path):
    def download(url):
        store.invalidate_cache()
        store.get(f"{url}/", str(folder := tmp_path / uuid.uuid4().hex), recursive=True)
        return logged_steps(folder)

    return download


def before_each_upload(monkeypatch, action):
    def put(filesystem, path, content, real=folders.put):
        if path.endswith(folders.SUFFIX):
            action(path)
        real(filesystem, path, content)

    monkeypatch.setattr(folders, "put", put)


def test_a_live_run_can_be_read_again_and_then_continued_once(url, steps_in, tmp_path):
    seen = []
    read = LambdaCallback(on_epoch_end=lambda *_: seen.append(read_reports(url)["."].step))
    fit(model := mlp(), url, X, Y, batch_size=48, epochs=2, callbacks=[read])
    model.save(tmp_path / "model.keras")
    for _ in range(2):
        fit(keras.saving.load_model(tmp_path / "model.keras"), url, X, Y, batch_size=48)
    assert (seen, steps_in(url), steps_in(f"{url}/run_2")) == ([0, 1], [0, 1, 2], [2])


def test_a_mistyped_bucket_is_an_error_and_is_not_created(store):
    with pytest.raises(OSError, match="no bucket 'bukcet'"):
        fit(mlp(), "s3://bukcet/logs", X, Y)
    assert store.ls("", refresh=True) == ["bucket"]


def test_no_object_is_rewritten_within_a_second(url, steps_in, monkeypatch):
    writes = []
    before_each_upload(monkeypatch, lambda path: writes.append(time.monotonic()))
    fit(mlp(), url, X, Y, batch_size=8, epochs=2)
    assert min(later - earlier for earlier, later in itertools.pairwise(writes)) >= 1
    assert steps_in(url) == list(range(12))


def test_training_goes_on_while_the_store_hangs(url, steps_in, monkeypatch):
    trained, waits = threading.Event(), []
    before_each_upload(monkeypatch, lambda path: waits.append(trained.wait(60)))
    fit(mlp(), url, X, Y, batch_size=8, callbacks=[LambdaCallback(on_epoch_end=lambda *_: trained.set())])
    assert all(waits)
    assert steps_in(url) == list(range(6))


def test_what_an_outage_held_back_is_sent_later(url, steps_in, monkeypatch):
    def fail(path):
        if next(attempts) < 3:
            raise ConnectionError("no route")

    attempts = itertools.count()
    monkeypatch.setattr(uploads, "_PAUSES", (0, 0))
    before_each_upload(monkeypatch, fail)
    with pytest.warns(RuntimeWarning, match="can't write .*no route"):
        fit(mlp(), url, X, Y, batch_size=8)
    assert steps_in(url) == list(range(6))


def test_a_program_that_dies_of_an_interrupt_leaves_every_sample(url, steps_in):
    code = """
        import sys
        from helpers import data, fit, mlp
        from keras.callbacks import LambdaCallback
        stop = LambdaCallback(on_train_batch_end=lambda batch, logs: batch == 3 and sys.exit())
        fit(mlp(), sys.argv[1], *data(rows=48), batch_size=8, callbacks=[stop])
    """
    path = os.pathsep.join([str(ROOT), str(ROOT / "tests")])
    run_python(code, url, PYTHONPATH=path)
    assert steps_in(url) == [0, 1, 2, 3]
