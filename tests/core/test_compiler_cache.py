"""A damaged compiler cache is rebuilt."""

import importlib
import sys

import pytest

from minortrack.numerics.jit import runs_without_compiling

SOURCE = """
from minortrack.numerics.jit import kernel

@kernel
def double(x):
    return 2 * x
"""

DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeroed inside": lambda data: data[:200] + bytes(len(data[200:600])) + data[600:],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_once(tmp_path, monkeypatch, suffix, damage):
    def is_loaded_from_disk():
        double = importlib.import_module("cached_kernel").double
        is_cached = runs_without_compiling(lambda: double(21))
        assert is_cached == bool(double.signatures)
        assert double(21) == 42
        del sys.modules["cached_kernel"]
        return bool(double.stats.cache_hits)

    (tmp_path / "cached_kernel.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    assert not is_loaded_from_disk()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert not is_loaded_from_disk()
    assert is_loaded_from_disk()
