"""The training loop of `slim.learning`."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow.compat.v1 as tf

from tf1_compat import v1
from tf1_compat.v1._contrib.training import DEFAULT

__all__ = ["train", "train_step"]


def train_step(
    sess: Any, train_op: Any, global_step: Any, train_step_kwargs: Mapping[str, Any]
) -> tuple[Any, bool]:
    """One step of `train`: the loss, and whether to stop."""

    def is_set(flag: str) -> bool:
        return flag in train_step_kwargs and sess.run(train_step_kwargs[flag])

    tracing = {}
    if is_set("should_trace"):
        options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
        tracing = {"options": options, "run_metadata": tf.RunMetadata()}
    start = time.perf_counter()
    loss, step = sess.run([train_op, global_step], **tracing)
    seconds = time.perf_counter() - start
    if tracing:
        _save_trace(tracing["run_metadata"], step, train_step_kwargs)
    if is_set("should_log"):
        tf.logging.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, is_set("should_stop")


def _save_trace(metadata: Any, step: int, train_step_kwargs: Mapping[str, Any]) -> None:
    timeline = v1.python.client.timeline.Timeline(metadata.step_stats)
    with tf.gfile.GFile(os.path.join(train_step_kwargs["logdir"], f"tf_trace-{step}.json"), "w") as file:
        file.write(timeline.generate_chrome_trace_format())
    if writer := train_step_kwargs.get("summary_writer"):
        writer.add_run_metadata(metadata, f"run_metadata-{step}")


def _step_flags(
    global_step: Any, last: int | None, log_every: int, trace_every: int | None
) -> dict[str, Any]:
    flags = {"should_stop": global_step >= last if last else tf.constant(False)}
    for flag, period in [("should_log", log_every), ("should_trace", trace_every)]:
        if period and period > 0:
            flags[flag] = tf.equal(global_step % period, 0)
    return flags


def train(
    train_op: Any,
    logdir: str | None,
    train_step_fn: Callable[..., tuple[Any, bool]] = train_step,
    train_step_kwargs: Any = DEFAULT,
    log_every_n_steps: int = 1,
    graph: Any = None,
    master: str = "",
    is_chief: bool = True,
    global_step: Any = None,
    number_of_steps: int | None = None,
    init_op: Any = DEFAULT,
    init_feed_dict: Mapping[Any, Any] | None = None,
    local_init_op: Any = DEFAULT,
    init_fn: Callable[[Any], None] | None = None,
    ready_op: Any = DEFAULT,
    summary_op: Any = DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: Any = DEFAULT,
    startup_delay_steps: int = 0,
    saver: Any = None,
    save_interval_secs: float = 600,
    sync_optimizer: None = None,
    session_config: Any = None,
    session_wrapper: Callable[[Any], Any] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> Any:
    """Run `train_op` under a `tf.train.Supervisor`, and return the last loss."""
    if sync_optimizer is not None:
        raise NotImplementedError(
            "`sync_optimizer` is not supported, as this loop does not start its queues. Use "
            "tf.train.MonitoredTrainingSession with the optimizer's `make_session_run_hook`."
        )
    if trace_every_n_steps is not None and logdir is None:
        raise ValueError("`trace_every_n_steps` needs a `logdir` to write the traces to.")
    with (graph or tf.get_default_graph()).as_default():
        global_step = tf.train.get_or_create_global_step() if global_step is None else global_step
        if train_step_kwargs is DEFAULT:
            trace_every = trace_every_n_steps if is_chief else None
            train_step_kwargs = _step_flags(global_step, number_of_steps, log_every_n_steps, trace_every)
            train_step_kwargs["logdir"] = logdir
        supervisor = tf.train.Supervisor(  # Its own mark for a default is 0 too.
            ready_op=ready_op,
            is_chief=is_chief,
            init_op=init_op,
            init_feed_dict=init_feed_dict,
            local_init_op=local_init_op,
            logdir=logdir,
            summary_op=summary_op,
            saver=saver or tf.train.Saver(),
            global_step=global_step,
            save_summaries_secs=save_summaries_secs,
            save_model_secs=save_interval_secs,
            summary_writer=summary_writer,
            init_fn=init_fn,
        )
    if summary_writer is not None:
        train_step_kwargs["summary_writer"] = supervisor.summary_writer
    first_step = 0 if is_chief else min(startup_delay_steps, number_of_steps or startup_delay_steps)
    loss = None
    with supervisor.managed_session(master, session_config) as plain_session:
        session = session_wrapper(plain_session) if session_wrapper else plain_session
        while first_step and session.run(global_step) < first_step:
            time.sleep(1)
        try:
            while not supervisor.should_stop():
                loss, done = train_step_fn(session, train_op, global_step, train_step_kwargs)
                if done:
                    break
        except tf.errors.OutOfRangeError:
            tf.logging.info("The input has run out.")
        if logdir and is_chief:
            supervisor.saver.save(session, supervisor.save_path, global_step)
            supervisor.stop(close_summary_writer=False, ignore_live_threads=ignore_live_threads)
    return loss
