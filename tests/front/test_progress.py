from hyperprism.analysis.scores import Score
from hyperprism.runs.progress import Display


def test_a_notebook_or_a_log_gets_plain_lines_even_where_colour_is_forced(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-color")
    with Display() as display:
        display.stage("Starting")
        display.round({"round": 1, "accuracy": 0.5, "density": 0.25}, 1, served=False, score=Score("accuracy"))
    assert capsys.readouterr().err == "Starting\nround 1/1  accuracy 0.500  density 0.250  0:00:00 left\n"


def test_a_long_round_shows_how_far_it_is(monkeypatch, capsys):
    now, display = 0, Display()
    monkeypatch.setattr("time.monotonic", lambda: now)
    display.stage("Resuming", 2, 10)
    for now, share in [(1, 0.1), (6, 0.4), (7, 0.5), (12, 0.8)]:  # noqa: B007
        display.within_round("training", share)
    assert capsys.readouterr().err.splitlines()[1:] == ["round 3/10  training 40%", "round 3/10  training 80%"]
