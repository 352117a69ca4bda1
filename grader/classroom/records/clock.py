"""Times as people type and read them. Everywhere else a time is in UTC, with no zone attached."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import product
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from grader.base.errors import UserError, unknown

_LOCAL = "local time"  # of a computer that has no name for its zone
_OFFSET = r"[+-]\d\d:?\d\d"
_ZONE_AT_END = re.compile(
    rf"(?:(?<=\d)(Z)|(?: UTC| )?(?<!^\d{{4}})({_OFFSET})| (?![ap]m$)([a-z][\w/+-]+))$", re.I
)
# None has the day and the month both in figures, since 01/03/2027 can be read in two ways.
_DAYS = ("%Y-%m-%d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_HOURS = ("", " %H:%M", " %H:%M:%S", " %I%p", " %I:%M%p")
_UNITS = {"w": "weeks", "d": "days", "h": "hours", "m": "minutes"}
_PERIOD = re.compile(
    r"(\d{1,4}(?:\.\d+)?) *(w(?:eeks?)?|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?) *"
)


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


@dataclass(frozen=True)
class Zone:
    name: str = "UTC"  # or a place, such as Europe/Berlin, or an offset, such as +01:00

    @classmethod
    def named(cls, name: str) -> "Zone":
        if name.upper() in ("Z", "UTC", "GMT", "ETC/UTC"):
            return cls()
        if re.fullmatch(_OFFSET, name) and int(name[1:3]) < 15 and int(name[-2:]) < 60:
            return cls(f"{name[:3]}:{name[-2:]}")
        # An abbreviation will not do: CST is three zones, and EST has no summer time.
        places = {place.casefold(): place for place in available_timezones() if "/" in place}
        if name.casefold() not in places:
            advice = "Name a place, such as America/New_York, or an offset, such as -05:00."
            raise unknown("time zone", name, places.values(), advice)
        return cls(places[name.casefold()])

    @classmethod
    def of_this_computer(cls) -> "Zone":
        link = Path("/etc/localtime").resolve().as_posix().partition("zoneinfo/")[2]
        with suppress(UserError):
            return cls.named(os.environ.get("TZ", link).removeprefix(":"))
        return cls(_LOCAL)

    @cached_property
    def _rules(self) -> tzinfo | None:
        if re.fullmatch(_OFFSET, self.name):
            return datetime.strptime(self.name, "%z").tzinfo
        return (
            {"UTC": UTC, _LOCAL: None}[self.name] if "/" not in self.name else ZoneInfo(self.name)
        )

    def to_utc(self, on_clock: datetime) -> datetime:
        return on_clock.replace(tzinfo=self._rules).astimezone(UTC).replace(tzinfo=None)

    def on_clock(self, time: datetime) -> datetime:
        return time.replace(tzinfo=UTC).astimezone(self._rules).replace(tzinfo=None)

    def after(self, time: datetime, period: timedelta) -> datetime:
        """A whole number of days ends at the same time of day, even if the clocks have changed."""
        return time + period if period.seconds else self.to_utc(self.on_clock(time) + period)

    def shown(self, time: datetime) -> str:
        there = time.replace(tzinfo=UTC).astimezone(self._rules)
        offset = f"UTC{there:%z}"[:6] + f":{f'{there:%z}'[3:5]}"
        zone = offset if self.name[0] in "+-" else f"{self.name} ({offset})"
        hour = f"{there:%H:%M:%S}".removesuffix(":00")
        return f"{there:%a} {there.day} {there:%b %Y}, {hour} {'UTC' if self == Zone() else zone}"


def read_when(text: str, usual: Zone) -> tuple[datetime, Zone]:
    """The time, and the zone in which it was read. A day alone means its last second."""
    typed = " ".join(re.sub(r"(?<=\d)T(?=\d)|,", " ", text).split())
    named = _ZONE_AT_END.search(typed)
    rest = re.sub(r"(?i) (?=[ap]m$)", "", typed[: named.start()] if named else typed)
    for day, hour in product(_DAYS, _HOURS):
        try:
            on_clock = datetime.strptime(rest, day + hour)
        except ValueError:
            continue
        if 1970 < on_clock.year < 3000:
            zone = Zone.named(next(filter(None, named.groups()))) if named else usual
            end_of_day = on_clock.replace(hour=23, minute=59, second=59)
            return _only_reading(on_clock if hour else end_of_day, zone), zone
    raise UserError(
        f"{text!r} is not a date that can be read in just one way. Write it as 2027-03-01, "
        '"2027-03-01 17:00" or "1 March 2027 5pm Europe/Berlin".'
    )


def _only_reading(on_clock: datetime, zone: Zone) -> datetime:
    if zone.to_utc(on_clock) != zone.to_utc(on_clock.replace(fold=1)):
        raise UserError(
            f"The clocks change in {zone.name}, so {on_clock:%Y-%m-%d %H:%M} comes twice or never. "
            "Choose another time, or give an offset, such as +01:00."
        )
    return zone.to_utc(on_clock)


def read_period(text: str) -> timedelta | None:
    """Such as 2d, 36 hours or 1w2d. None if the text is not one."""
    text = text.strip().removeprefix("+").lower()
    if not text or _PERIOD.sub("", text):
        return None
    parts = (timedelta(**{_UNITS[unit[0]]: float(n)}) for n, unit in _PERIOD.findall(text))
    return sum(parts, timedelta())
