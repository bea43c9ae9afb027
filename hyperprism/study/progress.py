"""One display for a whole study: a live bar on a terminal, and a line for each job that ends elsewhere."""

import time
from datetime import timedelta

from hyperprism.runs.progress import Display
from hyperprism.study.pending import Task


class StudyDisplay(Display):
    def __init__(self, tasks: list[Task]) -> None:
        super().__init__()
        self._tasks = tasks
        self._began = time.monotonic()
        self._ended = {True: 0, False: 0}
        self._failed, self._seconds = 0, 0.0
        self._runs = sum(task.learn for task in self._tasks)
        self._total = sum(task.seconds for task in self._tasks)

    def ended(self, task: Task, failed: bool) -> None:
        self._ended[task.learn] += 1
        self._failed += failed and task.learn
        self._seconds += task.seconds
        if not self._live:
            self.say(self._text())

    def show(self, under_way: int) -> None:
        text = f"{self._text()}  {under_way} under way"
        self._bar.update(self._task, description=text, completed=self._seconds, total=self._total)

    def _text(self) -> str:
        parts = [f"runs {self._ended[True]}/{self._runs}"]
        parts += [f"traces {self._ended[False]}/{count}"] if (count := len(self._tasks) - self._runs) else []
        parts += [f"{self._failed} failed"] if self._failed else []
        if self._seconds:
            left = (time.monotonic() - self._began) * max(0.0, self._total / self._seconds - 1)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return "  ".join(parts)
