import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from helpers import compiled, data, fit, mlp, run_python
from keras import layers

import keras_initkit as initkit
from initkit_cli.initkit import main

X, Y = data()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder with a healthy and a sick model, and some data."""
    (folder := tmp_path / "données [1]").mkdir()
    monkeypatch.chdir(folder)
    mlp().save("healthy.keras")
    sick_model().save("sick.keras")
    np.savez("data.npz", x=X, y=Y)

    def run(*arguments):
        capsys.readouterr()
        return main(arguments), *capsys.readouterr()

    return run


def sick_model():
    stack = [layers.Dense(16, "tanh", kernel_initializer="random_uniform", name=f"d{i}") for i in range(8)]
    return compiled(keras.Sequential([keras.Input((6,)), *stack]))


def test_the_exit_status_tells_healthy_from_sick(run):
    status, out, _ = run("diagnose", "healthy.keras")
    assert (status, "No findings." in out, "logits" in out) == (0, True, True)
    status, out, _ = run("diagnose", "sick.keras", "--data", "data.npz", "--json", "--plot", "depth.png")
    assert (status, json.loads(out)["findings"][0]["kind"]) == (1, "vanishing_activations")
    assert Path("depth.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("save", "labelled"),
    [
        (lambda file: np.save(file, X), False),
        (lambda file: np.save(file, np.asfortranarray(X, ">f8")), False),
        (lambda file: np.savez(file, X, Y), True),
        (lambda file: np.savez(file, np.asfortranarray(X, ">f8"), Y), True),
        (lambda file: np.savez(file, pixels=X), False),
        (lambda file: np.savez_compressed(file, X=X, y=Y), True),
        (lambda file: np.savez(file, x_test=-X, y_test=Y, x_train=X, y_train=Y), True),
    ],
)
def test_data_as_people_save_it(run, save, labelled):
    with open("saved", "wb") as file:
        save(file)
    _, out, _ = run("diagnose", "healthy.keras", "--data", "saved", "--json", "--batch-size", "20")
    expected = initkit.diagnose(mlp(), X[:20], Y[:20] if labelled else None).layers[0].gradient_variance
    assert json.loads(out)["layers"][0]["gradient_variance"] == pytest.approx(expected, rel=1e-4)


def test_noise_suits_a_normalization_layer_and_a_fixed_batch_size(run):
    normalize = layers.Normalization(mean=5000.0, variance=1e4)
    keras.Sequential(
        [keras.Input((9, 6), batch_size=4), normalize, layers.GRU(8, stateful=True), layers.Dense(1)]
    ).save("m.keras")
    status, out, _ = run("diagnose", "m.keras", "--json")
    assert (status, json.loads(out)["layers"][0]["activation_mean"]) == (0, pytest.approx(0, abs=0.2))


def test_several_inputs_go_by_name(run):
    inputs = [keras.Input((6,), name=name) for name in ("left", "right")]
    keras.Model(inputs, layers.Subtract()(inputs)).save("two.keras")
    np.savez("two.npz", right=X, left=X + 3)
    _, out, _ = run("diagnose", "two.keras", "--data", "two.npz", "--json")
    assert json.loads(out)["layers"][0]["activation_mean"] == pytest.approx(3)
    assert "needs 'left' and 'right'" in run("diagnose", "two.keras", "--data", "data.npz")[2]


def test_report_reads_every_run_even_while_one_is_being_written(run):
    fit(mlp(), "logs/good", X, Y, batch_size=8)
    findings = fit(sick_model(), "logs/bad", X, Y, batch_size=8).report.findings
    status, out, _ = run("report", "logs/bad", "--json")
    assert (status, [finding["message"] for finding in json.loads(out)["findings"]]) == (
        1,
        [f.message for f in findings],
    )

    (events,) = Path("logs/good").iterdir()
    events.write_bytes(events.read_bytes() + events.read_bytes()[:30])
    assert run("report", "logs/good")[0] == 0
    status, out, _ = run("report", "logs", "--plot", "depth.png")
    assert (status, "Run 'bad', step 3" in out, "Run 'good', step 3" in out) == (1, True, True)
    assert sorted(path.name for path in Path().glob("*.png")) == ["depth-bad.png", "depth-good.png"]


def test_report_follows_links_to_a_run_of_any_name(run):
    fit(mlp(), "lr::1e-3 [é]", X, Y)
    Path("chosen").mkdir()
    Path("chosen/best").symlink_to("../lr::1e-3 [é]")
    Path("chosen/best/up").symlink_to("../chosen")
    status, out, _ = run("report", "chosen")
    assert (status, out.count("Run "), out.startswith("Run 'best', step 0")) == (0, 1, True)


class Payload:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["diagnose", "missing.keras"], "'missing.keras' is not a file"),
        (["diagnose", "cut.keras"], "'cut.keras' is corrupt"),
        (["diagnose", "foreign.keras"], "'foreign.keras' is corrupt, or is not a .keras file"),
        (["diagnose", "data.npz"], "'data.npz' is not a .keras file"),
        (["diagnose", "lambda.keras"], "Lambda"),
        (["diagnose", "healthy.keras", "--data", "narrow.npy"], "`x` of shape (32, 5) does not fit"),
        (["diagnose", "healthy.keras", "--data", "objects.npz"], "pickled"),
        (["diagnose", "healthy.keras", "--data", "data.pkl"], "pickled"),
        (["diagnose", "healthy.keras", "--import", "absent"], "--import 'absent'"),
        (["diagnose", "healthy.keras", "--plot", "absent/plot.png"], "absent/plot.png"),
        (["report", "empty"], "'empty' holds no samples"),
        (["report", "absent"], "'absent' is not a folder"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, arguments, cause):
    Path("cut.keras").write_bytes(Path("healthy.keras").read_bytes()[:-100])
    Path("foreign.keras").write_bytes(Path("data.npz").read_bytes())
    Path("data.pkl").write_bytes(pickle.dumps(Payload()))
    Path("empty").mkdir()
    keras.Sequential([keras.Input((6,)), layers.Lambda(lambda x: x)]).save("lambda.keras")
    np.save("narrow.npy", X[:, :5])
    np.savez("objects.npz", x=np.array([Payload()]))
    status, out, err = run(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not Path("ran").exists()


def edited(source, target, edit):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name in ("config.json", "x.npy") else old.read(name))


def test_only_the_batch_is_read_of_a_large_archive(run):
    edited(
        "data.npz", "vast.npz", lambda array: array.replace(b"(32, 6), }" + 9 * b" ", b"(32000000000, 6), }")
    )
    whole, vast = (
        run("diagnose", "healthy.keras", "--data", f, "--batch-size", "8") for f in ("data.npz", "vast.npz")
    )
    assert (vast, vast[0]) == (whole, 0)
    assert (
        "over the limit" in run("diagnose", "healthy.keras", "--data", "vast.npz", "--batch-size", "9" * 9)[2]
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda config: b" " * 2**26 + config, "over 64 MiB"),
        (lambda config: b"[" * 202 + b"]" * 202, "over 200 levels"),
        (lambda config: b"[" * 10**6, "over 200 levels"),
        (lambda config: b"[]", "corrupt"),
        (lambda config: config.replace(b"[null, 6]", b"[null, 9000, 9000, 6]"), "over the limit"),
    ],
)
def test_limits(run, edit, cause):
    edited("healthy.keras", "odd.keras", edit)
    status, _, err = run("diagnose", "odd.keras")
    assert (status, cause in err) == (2, True)


def test_a_model_loads_without_its_optimizer_but_runs_no_code_of_its_loss(run):
    edited("healthy.keras", "other.keras", lambda config: config.replace(b'"SGD"', b'"NotInstalled"'))
    assert run("diagnose", "other.keras", "--data", "data.npz") == run(
        "diagnose", "healthy.keras", "--data", "data.npz"
    )
    loss = {"compile_config": {"loss": keras.saving.serialize_keras_object(layers.Lambda(lambda x: x))}}
    edited("healthy.keras", "code.keras", lambda config: json.dumps(json.loads(config) | loss))
    assert "Lambda" in run("diagnose", "code.keras")[2]


def test_report_needs_no_keras_and_minds_no_closed_pipe(tmp_path):
    fit(sick_model(), tmp_path, X, Y)
    code = "import sys; sys.modules['keras'] = None; from initkit_cli.initkit import main; sys.exit(main())"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, "report", tmp_path], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 1)


def test_the_installed_command_imports_a_users_own_layers(tmp_path):
    (tmp_path / "mine.py").write_text("import keras\nprint('noise')\nclass Mine(keras.layers.Dense): pass\n")
    run_python(
        "import keras, mine; keras.Sequential([keras.Input((3,)), mine.Mine(2)]).save('m.keras')",
        cwd=tmp_path,
    )
    command = [Path(sys.executable).with_name("initkit"), "diagnose", "m.keras", "--json"]
    without = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (without.returncode, "--import" in without.stderr.splitlines()[-1]) == (2, True)
    result = subprocess.run([*command, "--import", "mine"], cwd=tmp_path, capture_output=True, check=True)
    assert json.loads(result.stdout)["layers"][0]["type"] == "Mine"


def test_help_imports_nothing_heavy():
    code = "import sys; from initkit_cli.initkit import parser; parser().format_help(); print(*sys.modules)"
    assert not {"keras", "numpy"} & set(run_python(code).split())
