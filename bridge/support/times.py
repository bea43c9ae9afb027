"""Times as files spell them: seconds, clock readings and dates."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from bridge.support.input_file import InputFile, quoted
from bridge.support.numbers import number

CLOCK = re.compile(r"(?:(\d{1,5}):)?(\d{1,9}):([0-5]\d):([0-5]\d(?:[.,]\d+)?)")
DATE = re.compile(
    r"\d+([-/])\d+\1\d+|\d\d?\.\d\d?\.\d\d|\d{4}\.\d\d?\.\d|\d{8}[T_]\d|[A-Za-z]{3}.*\d:\d|\d-[A-Za-z]{3}-"
)
# A date, and a time of day that may be written as in a file's name: 2026.01.05_10.00.00.
DATE_AND_TIME = re.compile(r"^(\d+([-/.])\d+\2\d+)[ _T](\d\d?)([-._:])(\d\d)(?:\4(\d\d))?")
PLACE_OF_ZONE = re.compile(r" ?[ \[]([A-Z][A-Za-z]+/[A-Za-z_/-]+)\]?$")
# The hours ahead of UTC, for the names that mean one zone only.
ZONES = {"WET": 0.0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3}
ZONES |= {"SAST": 2, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10}
ZONES |= {"AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8, "MST": -7, "MDT": -6, "EST": -5}
ZONES |= {"EDT": -4, "NST": -3.5, "NDT": -2.5}
# These are an hour ahead of a name that means several zones.
SUMMER_TIMES = {"CDT": "CST", "PDT": "PST", "ADT": "AST", "IDT": "IST"}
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


def with_colons(text: str) -> str:
    """With a space after the date, and colons in the time of day."""
    return DATE_AND_TIME.sub(lambda m: f"{m[1]} {m[3]}:{m[5]}" + f":{m[6]}" * bool(m[6]), text)


class Dates:
    """Turns one column's dates into POSIX seconds. A date without a time zone is taken as it stands."""

    def __init__(self, day_is_first: bool = False) -> None:
        self._day_is_first, self._unclear = day_is_first, ""
        self.zone = ""
        """In words, what the dates so far have in common. Only dates that agree in this can be compared."""

    def __call__(self, text: str) -> float:
        self._unclear, place = "", PLACE_OF_ZONE.search(text)
        try:
            moment = self._parsed(with_colons(text[: place.start()] if place else text))
            if place and not moment.tzinfo:
                moment = moment.replace(tzinfo=ZoneInfo(place[1]))
            time = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except (ValueError, ArithmeticError, LookupError, OSError):
            like = "those of the other rows" if self.zone else "2026-12-31 23:59:59"
            raise ValueError(f"time is not a date like {like} ({quoted(text)}).") from None
        if place and moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise ValueError(f"the clocks change at {quoted(text)}. Give zones as offsets, such as +02:00.")
        zone = f"in {self._unclear}" if self._unclear else f"{'with' if moment.tzinfo else 'without'} a time zone"
        if self.zone not in ("", zone):
            if "without a time zone" in (zone, self.zone):
                raise ValueError(f"some dates have a time zone and some have none ({quoted(text)}). Give all a zone.")
            raise ValueError(
                f"the time zone changes ({quoted(text)}), and {self._unclear or self.zone.removeprefix('in ')} could "
                "be several zones. Give zones as offsets, such as +02:00."
            )
        self.zone = zone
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

        # It would also take GMT+2 for two hours behind. JavaScript adds the zone's full name in brackets.
        text = re.sub(r"(?:GMT|UTC)([-+][\d:]+)(?: \(.*\))?", r"\1", text)
        day_first = self._day_is_first and bool(date)
        moment: datetime = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, tzinfos=self._offset)
        return moment

    def _offset(self, name: str | None, offset: int | None) -> int | None:
        """In seconds. Under a name such as CST, which stands for several zones, it counts from that zone."""
        if offset is not None or not name:
            return offset
        if name in ZONES:
            return round(3600 * ZONES[name])
        self._unclear = SUMMER_TIMES.get(name, name)
        return 3600 * (name in SUMMER_TIMES)
