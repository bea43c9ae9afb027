"""Our C++ is compiled once, whoever asks and however many ask at a time."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bridge.support.errors import RunError
from ns3_scenarios.bindings import compiler
from ns3_scenarios.bindings.installation import installation

COMPILING = "Compiling the radio's C++"


@pytest.fixture
def source(tmp_path, monkeypatch):
    file = tmp_path / "cpp" / "part" / "answer.cc"
    file.parent.mkdir(parents=True)
    file.write_text('extern "C" int answer() { return 42; }')
    monkeypatch.setattr(compiler, "SOURCES", tmp_path / "cpp")
    monkeypatch.setenv("HYPERPRISM_CACHE", str(tmp_path / "cache é"))
    monkeypatch.setenv("HYPERPRISM_BUILD", "")
    return file


def answer(folder):
    return ctypes.CDLL(folder / "part.so").answer()


def test_concurrent_first_uses_compile_once(source, tmp_path, capsys):
    with ThreadPoolExecutor(4) as pool:
        (folder,) = set(pool.map(lambda _: compiler.libraries(), range(4)))
    assert (folder.parent, answer(folder)) == (tmp_path / "cache é" / "compiled", 42)
    assert capsys.readouterr().err.count(COMPILING) == 1


def test_the_key_holds_the_source_the_version_of_ns3_and_the_compiler(source, tmp_path, monkeypatch):
    folders = [compiler.libraries()]
    source.write_text(source.read_text().replace("42", "43"))
    folders.append(compiler.libraries())
    monkeypatch.setattr(compiler, "version", lambda: "3.99")
    folders.append(compiler.libraries())
    (tmp_path / "g++").write_text(f'#!/bin/sh\necho another\nexec {shutil.which("g++")} "$@"')
    (tmp_path / "g++").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    folders.append(compiler.libraries())
    assert [answer(folder) for folder in dict.fromkeys(folders)] == [42, 43, 43, 43]


def test_a_build_goes_once_nobody_has_used_it_for_a_week(source, tmp_path, monkeypatch):
    monkeypatch.setattr(compiler, "precompiled_header", lambda: None)
    ours = compiler.libraries()
    stale, recent, held, foreign = (shutil.copytree(ours, ours.with_name(letter * 32)) for letter in "abcd")
    (foreign / "notes.txt").touch()
    code = f"import {compiler.__name__} as c; print(c._claim(c.Path({str(held)!r})), flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"True\n"
        for build, days in {ours: 8, stale: 8, recent: 6, held: 8, foreign: 8}.items():
            os.utime(build, (time.time() - days * 86_400,) * 2)
        compiler.prepare()
        assert set(ours.parent.glob("*/")) == {ours, recent, held, foreign}
        other.communicate(b"\n")
    compiler.prepare()
    assert set(ours.parent.glob("*/")) == {ours, recent, foreign}
    assert time.time() - ours.stat().st_mtime < 86_400


def test_a_failure_quotes_the_compiler_and_leaves_nothing(source, tmp_path):
    source.write_text("#error no good")
    with pytest.raises(RunError, match=r"(?s)Could not compile.*no good"):
        compiler.libraries()
    assert list(tmp_path.glob("cache*/compiled/*/")) == []


def test_a_missing_compiler_is_named(source, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(RunError, match=r"apt install g\+\+"):
        compiler.libraries()


def test_a_cache_that_cannot_be_written_costs_only_time(source, monkeypatch, capsys):
    monkeypatch.setenv("HYPERPRISM_CACHE", str(source))
    assert answer(compiler.libraries()) == answer(compiler.libraries()) == 42
    said = capsys.readouterr().err
    assert (said.count("Set HYPERPRISM_BUILD"), said.count(COMPILING)) == (1, 1)


@pytest.mark.parametrize(("parts", "wifi"), [(["mobility", "propagation", "traffic"], False), (["wifi"], True)])
def test_what_technologies_share_includes_no_header_of_wifi(parts, wifi):
    unit = "".join(f'#include "{file}"\n' for part in parts for file in (compiler.SOURCES / part).glob("*.cc"))
    command = ["g++", "-std=c++20", "-M", "-I", compiler.SOURCES, "-I", installation() / "include", "-x", "c++", "-"]
    headers = subprocess.check_output(command, input=unit, text=True).replace(str(compiler.SOURCES), "")
    assert bool(re.search(r"(wifi|txop)[\w-]*\.h", headers)) == wifi
