import re

from typer.testing import CliRunner

from hyperprism.cli import app


def doctor():
    result = CliRunner().invoke(app, ["doctor"], catch_exceptions=False)
    found = re.findall(r"^(\w+) +(\S+) +(.*(?:\n .*)*)", result.stdout, re.MULTILINE)
    return result.exit_code, {part: state for state, part, _ in found}, {part: text for _, part, text in found}


def test_a_sound_installation_passes_and_sends_a_frame():
    status, states, texts = doctor()
    assert status == 0
    assert states == dict.fromkeys(["Python", "compiler", "engines", "ns-3", "radio", "torch", "cache"], "ok") | {
        "data": "warning"
    }
    assert "HYPERPRISM_DATA" in texts["data"]
    # The frame's 500 bytes take 0.17 ms at 24 Mb/s. A second frame would take more than 0.75 ms.
    assert 0.17 < float(re.fullmatch(r"a frame crossed \S+ m in (\S+) ms", texts["radio"])[1]) < 0.5


def test_each_fault_comes_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HYPERPRISM_CACHE", str(tmp_path / "torch.py"))
    status, states, texts = doctor()
    assert status == 1
    assert list(states.values()) == ["ok", "failed", "skipped", "skipped", "skipped", "failed", "skipped", "warning"]
    assert "apt install g++" in texts["compiler"]
    assert "pip install --force-reinstall torch" in texts["torch"]
    assert "HYPERPRISM_CACHE" in texts["cache"]


def test_broken_bindings_are_quoted(tmp_path, monkeypatch):
    (tmp_path / "cppyy.py").write_text("raise RuntimeError('could not load cppyy_backend')")
    (tmp_path / "torch.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    status, states, texts = doctor()
    assert (status, states["compiler"], states["ns-3"], states["radio"]) == (1, "ok", "failed", "skipped")
    assert "could not load cppyy_backend" in texts["ns-3"]
