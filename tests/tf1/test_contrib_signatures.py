"""Each supported name of contrib takes the calls that it took in 1.15."""

import json
from itertools import takewhile
from pathlib import Path

import pytest
from contrib_signatures import find, parameters

import tf1_compat.v1 as tf

pytestmark = [pytest.mark.needs_tensorflow, pytest.mark.backends("tensorflow")]

RECORDED = json.loads((Path(__file__).parent / "recordings/contrib_signatures.json").read_text())
# Defaults that are written differently, and mean the same.
SYNONYMS = {
    ("combiner", "None", "'mean'"),
    ("experimental_relax_shapes", "0.0", "None"),
    *(("scope", f"'vgg_{size}'", "None") for size in ("a", 16, 19)),
}


def positional(words):
    return [word.partition("=")[0] for word in takewhile(lambda word: not word.startswith("*"), words)]


def mismatches(ours, theirs):
    if positional(ours)[: len(positional(theirs))] != positional(theirs):
        yield f"{positional(ours)} for {positional(theirs)}"
    defaults = dict(word.partition("=")[::2] for word in ours)
    for name, _, default in (word.partition("=") for word in theirs if "=" in word):
        own = defaults.get(name)
        if own != default and not (default == "object" and own) and (name, default, own) not in SYNONYMS:
            yield f"{name} is not {default} by default"
    required = {word for word in ours if word.isidentifier()}
    yield from (f"{name} is required" for name in required - set(theirs) if "*args" not in theirs)


def test_every_signature_takes_what_that_of_1_15_took():
    found = {
        path: list(mismatches(parameters(find("tf1_compat.v1", path)), theirs.split(" | ") if theirs else []))
        for path, theirs in RECORDED.items()
    }
    assert {path: problems for path, problems in found.items() if problems} == {}


def test_slim_wraps_its_session_and_traces(tmp_path):
    with tf.Graph().as_default():
        step = tf.contrib.training.create_train_op(tf.Variable(0.0) * 1, tf.train.GradientDescentOptimizer(1))
        wrapped = []
        tf.contrib.slim.learning.train(
            step,
            str(tmp_path),
            number_of_steps=3,
            save_summaries_secs=0,
            save_interval_secs=0,
            session_wrapper=lambda session: wrapped.append(session) or session,
            trace_every_n_steps=2,
            ignore_live_threads=True,
        )
    assert (len(wrapped), tf.train.load_variable(str(tmp_path), "global_step")) == (1, 3)
    assert list(tmp_path.glob("tf_trace-*.json"))


def test_slim_refuses_replicas_with_the_cause():
    with pytest.raises(NotImplementedError, match=r"`sync_optimizer`.*make_session_run_hook"):
        tf.contrib.slim.learning.train(None, None, sync_optimizer=object())
