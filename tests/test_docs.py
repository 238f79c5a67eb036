"""The docs' examples run, their links lead somewhere, and their signatures are the real ones."""

import inspect
import re

import pytest
from helpers import ROOT

import keras_initkit as initkit
import tf1_compat

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.stem: "\n".join(blocks)
    for page in PAGES
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.needs_tensorflow
@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[page], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_api_reference_has_every_public_name_with_its_signature():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    for module in (initkit, initkit.callbacks, initkit.initializers, initkit.layers, tf1_compat):
        for name in module.__all__:
            member = getattr(module, name)
            if inspect.isfunction(member) or f"`{name}(" in page:
                signature = inspect.signature(member.__init__ if inspect.isclass(member) else member)
                bare = [
                    p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
                ]
                assert f"`{name}{inspect.Signature(bare)}`".replace("'", '"') in page
            else:
                assert re.search(rf"[`.]{name}`", page), name
