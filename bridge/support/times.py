"""Times as files spell them: seconds, clock readings and dates."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number

CLOCK = re.compile(r"(?:(\d{1,5}):)?(\d{1,9}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
DATE = re.compile(r"\d+([-/])\d+\1\d+|\d\d?\.\d\d?\.\d\d|\d{4}\.\d\d?\.\d|\d{8}T\d|[A-Za-z]{3}.*\d:\d|\d-[A-Za-z]{3}-")
YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)\b")
# Over 3,000 years of seconds: a larger count is POSIX time in a smaller unit.
MAX_SECONDS = 1e11
# The seconds in each unit that may end a column's title.
DURATIONS = dict.fromkeys(["", "s", "sec", "secs", "seconds", "posix", "unix", "epoch", "utc", "iso", "local"], 1.0)
DURATIONS |= {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "min": 60.0, "h": 3600.0, "days": 86400.0}
DURATIONS |= dict.fromkeys(["msec", "millis", "milliseconds"], 1e-3) | dict.fromkeys(["usec", "microseconds"], 1e-6)
DURATIONS |= {"second": 1.0, "nanoseconds": 1e-9, "minutes": 60.0, "hours": 3600.0}


def seconds(text: str) -> float:
    """A number of seconds, or [days:]hours:minutes:seconds."""
    if clock := CLOCK.fullmatch(text):
        days, hours, minutes, rest = clock.groups("0")
        return (int(days) * 24 + int(hours)) * 3600 + int(minutes) * 60 + number(rest, "time")
    return bounded(number(text, "time"))


def bounded(time: float) -> float:
    if abs(time) > MAX_SECONDS:
        raise ValueError(f"time is too large for seconds ({time:g}). A table's unit is set by mobility.time_unit.")
    return time


def day_first(file: InputFile, cells: Iterable[tuple[int, str]], alone: bool) -> bool:
    """Whether 03/04/2026 is in April, by the first date that can be read in only one way."""
    days: dict[str, int] = {}
    for line, cell in cells:
        date = YEAR_LAST.match(cell)
        if not date:
            break
        if date[2] == "." or int(date[1]) > 12:
            return True
        if int(date[3]) > 12:
            return False
        days.setdefault(date[0], line)
    # Within one day of a file that stands alone the order makes no difference: only the time between rows counts.
    if len(days) > (1 if alone else 0):
        day, line = next(iter(days.items()))
        raise file.error(
            f"{day} could have the day or the month first, and no other date settles it. Write dates as 2026-12-31.",
            line,
        )
    return False


class Dates:
    """Turns one column's dates into POSIX seconds. A date without a time zone is taken as it stands."""

    def __init__(self, day_is_first: bool = False) -> None:
        self._day_is_first, self._zone_names = day_is_first, set[str | None]()
        self.zoned: bool | None = None

    def __call__(self, text: str) -> float:
        try:
            moment = self._parsed(text)
            time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, ArithmeticError):
            like = "2026-12-31 23:59:59" if self.zoned is None else "those of the other rows"
            raise ValueError(f"time is not a date like {like} ({quoted(text)}).") from None
        if self.zoned == (moment.tzinfo is None):
            raise ValueError(f"some dates have a time zone and some have none ({quoted(text)}). Give all a zone.")
        if len(self._zone_names - {None}) > 1:
            raise ValueError(f"the time zone changes ({quoted(text)}). Give zones as offsets, such as +02:00.")
        self.zoned = moment.tzinfo is not None
        return time

    def _parsed(self, text: str) -> datetime:
        if not DATE.search(text):
            raise ValueError(text)
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        # dateutil swaps day and month without a word when the order asked for does not fit.
        if (date := YEAR_LAST.match(text)) and int(date[3 if self._day_is_first else 1]) > 12:
            raise ValueError(text)
        from dateutil import parser  # type: ignore[import-untyped]

        day_first = self._day_is_first and bool(date)
        moment: datetime = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, tzinfos=self._offset)
        return moment

    def _offset(self, name: str | None, offset: int | None) -> int | None:
        """A name such as CST stands for several zones, so it gives no offset."""
        self._zone_names.add(name if offset is None else None)
        return offset
