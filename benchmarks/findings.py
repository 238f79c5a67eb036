"""How often the findings catch a sick model, and how often they accuse a healthy one.

Usage: KERAS_BACKEND=torch python benchmarks/findings.py [SEED]

A sick model must get its finding from `diagnose`, at the right layer where there is just one. A
healthy model is one that reaches 80% on scikit-learn's digits. It must get no finding from
`diagnose`, with or without labels, nor from the monitor at any time in its training.
"""

import random
import sys
import tempfile
from typing import Any

import keras
import patients
from sklearn.datasets import load_digits

import keras_initkit as initkit

LEARNED, MOST_EPOCHS, BATCH = 0.8, 10, 64


class StopOnceLearned(keras.callbacks.Callback):
    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.model.stop_training = logs["accuracy"] >= LEARNED


def digits() -> tuple[Any, Any]:
    x, y = load_digits(return_X_y=True)
    return ((x - x.mean()) / x.std()).reshape(-1, 8, 8, 1).astype("float32")[:1792], y[:1792]


def compiled(patient: patients.Patient) -> Any:
    model = patient.build()
    rate = 3e-4 if patient.name in patients.APPLICATIONS else 1e-3
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), loss, metrics=["accuracy"])
    return model


def is_caught(patient: patients.Patient, x: Any, y: Any) -> bool:
    findings = initkit.diagnose(compiled(patient), x[:BATCH], y[:BATCH]).findings
    return any(f.kind == patient.illness and patient.layer in (None, f.layer) for f in findings)


def train(patient: patients.Patient, x: Any, y: Any) -> tuple[float, list[initkit.Finding]]:
    """The accuracy that `patient` reaches, and every finding on the way."""
    model = compiled(patient)
    findings = [
        f for labels in (None, y[:BATCH]) for f in initkit.diagnose(model, x[:BATCH], labels).findings
    ]
    with tempfile.TemporaryDirectory() as log_dir:
        monitor = initkit.callbacks.VarianceMonitor(log_dir, every=10, verbose=False)
        history = model.fit(x, y, BATCH, MOST_EPOCHS, verbose=0, callbacks=[monitor, StopOnceLearned()])
    assert monitor.report is not None
    return history.history["accuracy"][-1], findings + monitor.report.findings


def main(seed: int) -> None:
    keras.utils.set_random_seed(seed)
    rng, (x, y) = random.Random(seed), digits()
    caught, accused = [], []
    for patient in patients.sick(rng):
        caught.append(is_caught(patient, x, y))
        print(f"{'caught' if caught[-1] else 'MISSED':12}{patient.illness}: {patient.name}", flush=True)
    for patient in patients.healthy(rng):
        accuracy, findings = train(patient, x, y)
        verdict = "not counted" if accuracy < LEARNED else "FALSE ALARM" if findings else "healthy"
        accused += [bool(findings)] * (accuracy >= LEARNED)
        print(f"{verdict:12}{patient.name}, {accuracy:.0%}", *findings, sep="\n    ", flush=True)
    print(f"Caught {sum(caught)} of {len(caught)} sick models.")
    print(f"False alarms on {sum(accused)} of {len(accused)} healthy ones.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
