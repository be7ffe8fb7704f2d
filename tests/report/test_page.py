import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest

from edgetwin import api
from tests.models import needs

HOSTILE = ['<script>document.title="run"</script>', '*/ #error "x" ??/', "=cmd|' /C calc'!A0 $x_$"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A verified classifier whose classes, columns and folder have hostile names."""
    folder, rng = tmp_path_factory.mktemp("hostile"), np.random.default_rng(0)
    kind = np.arange(1800) // 60 % 3
    table = pd.DataFrame({f"{name} x": rng.normal(kind, 0.3) for name in HOSTILE})
    table.assign(run=np.arange(1800) // 60, label=np.array(HOSTILE)[kind]).to_csv(
        folder / "r.csv", index=False
    )
    api.train(folder / "r.csv", folder / "model", label="label", run="run", trials=1)
    firmware = api.export(
        folder / "model", target="cortex-m4", out=folder / "<img src=x onerror=1>"
    )
    api.flash(firmware.folder)
    result = api.verify(firmware.folder)
    assert result.passed
    return result.report


def test_the_report_is_self_contained_and_gives_the_verdict_first(demo):
    for name, titles in {
        "report.html": ["Device against desktop", "Cost on the device"],
        "hil/report.html": ["Expectations", "Runs"],
    }.items():
        page = (demo / "firmware" / name).read_text()
        assert page.index("PASSED on cortex-m4") < page.index("<h2>")
        shown = re.findall("<h2>(.*)</h2>", page)
        assert shown[:2] == titles
        assert {"Identified parameters", "Fault classifier", "Hashes and versions"} <= set(shown)
        links = re.findall(r'(?:src|href)="(.{0,22})', page)
        assert len(links) > 5 and set(links) == {"data:image/png;base64,"}


def test_hostile_names_stay_text_in_c_and_on_the_page(hostile):
    page = hostile.read_text()
    assert (
        "&lt;img src=x onerror=1&gt;" in page and "<script" not in page and "<img src=x" not in page
    )


@pytest.mark.slow
@needs("chromium")
def test_a_browser_shows_hostile_names_as_text(hostile, tmp_path):
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}"]
    dom = subprocess.check_output([*command, hostile.as_uri()], text=True, timeout=120)
    assert "<h1>edgetwin verify: &lt;img src=x onerror=1&gt;</h1>" in dom
    assert dom.count("<img ") == dom.count('src="data:image/png') > 1
