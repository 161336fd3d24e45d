import shutil
import subprocess
import zipfile

import pytest
from helpers import ROOT, python

# What the repository holds for its maintainers alone.
NOT_SHIPPED = ("tests/", "docs/", "benchmarks/", "examples/", ".")


def test_the_wheel_holds_every_file_of_the_package_and_no_other(tmp_path):
    listed = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True)
    if listed.returncode:
        pytest.skip("needs a git checkout")
    names = [name for name in listed.stdout.splitlines() if not name.startswith(NOT_SHIPPED)]
    for name in names:
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, tmp_path / "source" / name)
    # setuptools would ship what an earlier build left here.
    deleted = tmp_path / "source" / "build" / "lib" / "dtsa_coref" / "deleted.py"
    deleted.parent.mkdir(parents=True)
    deleted.touch()
    build = "import setuptools.build_meta as backend; backend.build_wheel('..')"
    python("-I", "-c", build, cwd=tmp_path / "source")

    [wheel] = tmp_path.glob("*.whl")
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    package = [name for name in names if "/" in name or name.endswith((".py", ".typed"))]
    assert held == {f"dtsa_coref/{name}" for name in package}
    assert wheel.stat().st_size < 100e6
