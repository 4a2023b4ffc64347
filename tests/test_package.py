"""What is distributed."""

import importlib
import os
import pkgutil
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import warp as wp

import clearnav

ROOT = Path(__file__).parents[1]
PACKAGE = Path(clearnav.__file__).parent


def test_the_wheel_trains_and_evaluates_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    program = f"""
import clearnav
from clearnav.cli import main
assert clearnav.__file__.startswith({str(tmp_path)!r})
assert main("train --steps 1000 --vehicles 16 --out run --flights 0".split()) == 0
assert main("eval default run --flights 1".split()) == 0
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert "tight_cluster" in subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, text=True
    )


@pytest.mark.parametrize(
    ("layer", "above"),
    [
        (".", "world|sim|learn|evaluate"),
        ("world", "sim|learn|evaluate|cli"),
        ("sim", "learn|evaluate|cli"),
        ("evaluate", "learn|cli"),
        ("learn", "evaluate|cli"),
    ],
)
def test_imports_point_one_way(layer, above):
    files = list((PACKAGE / layer).glob("*.py"))
    assert files and not [
        file.name for file in files if re.search(rf"(from|import) clearnav\.({above})\b", file.read_text("utf-8"))
    ]


def test_every_kernel_compiles_for_cuda(tmp_path):
    names = [
        found.name for found in pkgutil.walk_packages(clearnav.__path__, "clearnav.") if "__main__" not in found.name
    ]
    modules = [
        each
        for each in map(importlib.import_module, names)
        if any(isinstance(x, wp.Kernel) and x.module.name == each.__name__ for x in vars(each).values())
    ]
    assert len(modules) >= 6
    for module in modules:
        wp.compile_aot_module(module, arch=80, module_dir=tmp_path / module.__name__, use_ptx=True)
        assert list((tmp_path / module.__name__).glob("*.ptx"))
