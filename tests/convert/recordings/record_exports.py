"""Write models to disk with TensorFlow 1.15, in each form that it had. Runs under Python 3.7.

Usage: record_exports.py

exports.tar.xz gets a folder for each model of the corpus, with the values of its checkpoint:

    inference.meta, training.meta   the graph with each value of is_training, and a free batch size
    fixed.meta                      the training graph with the batch size of the recorded inputs
    frozen.pb, saved/               the inference graph, frozen and as a SavedModel

It also gets a folder for each function in programs.py, with a checkpoint and expected.npz.
"""

import glob
import os
import runpy
import tarfile
import tempfile

import numpy as np
import programs
import tensorflow as tf

HERE = os.path.dirname(os.path.abspath(__file__))
MODELS = os.path.join(HERE, "..", "..", "tf1", "corpus", "models")


def export(session, folder, inputs, outputs):
    names = [output.op.name for output in outputs.values()]
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, names)
    tf.io.write_graph(frozen, folder, "frozen.pb", as_text=False)
    tf.saved_model.simple_save(session, os.path.join(folder, "saved"), inputs, outputs)


def record_model(path, folder):
    spec = runpy.run_path(path)
    for form in ("inference", "training", "fixed"):
        with tf.Graph().as_default(), tf.Session() as session:
            inputs = [
                tf.placeholder(dtype, shape if form == "fixed" else (None, *shape[1:]), f"input_{index}")
                for index, (shape, dtype, *_) in enumerate(spec["INPUTS"])
            ]
            output = tf.identity(spec["model"](*inputs, is_training=form != "inference"), "result")
            saver = tf.train.Saver()
            saver.export_meta_graph(os.path.join(folder, f"{form}.meta"))
            if form == "inference":
                saver.restore(session, os.path.join(os.path.splitext(path)[0], "model.ckpt"))
                export(session, folder, {x.op.name: x for x in inputs}, {"result": output})


def record_program(program, folder):
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        expected, inputs, outputs = program(session, np.random.RandomState(0))
        tf.train.Saver(save_relative_paths=True).save(session, os.path.join(folder, "model.ckpt"), 20)
        export(session, folder, inputs, outputs)
    np.savez(os.path.join(folder, "expected.npz"), **expected)


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def main():
    tf.logging.set_verbosity(tf.logging.ERROR)
    with tempfile.TemporaryDirectory() as root:
        for path in sorted(glob.glob(os.path.join(MODELS, "*.py"))):
            os.mkdir(os.path.join(root, os.path.basename(path)[:-3]))
            record_model(path, os.path.join(root, os.path.basename(path)[:-3]))
        for program in programs.PROGRAMS:
            record_program(program, os.path.join(root, program.__name__))
        with tarfile.open(os.path.join(HERE, "exports.tar.xz"), "w:xz") as archive:
            archive.add(root, ".", filter=anonymous)


if __name__ == "__main__":
    main()
