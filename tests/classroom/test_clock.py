"""A typed time has one reading, or is refused."""

from datetime import datetime, timedelta

import pytest

from grader.base.errors import UserError
from grader.classroom.records.clock import Zone, read_period, read_when

BERLIN = Zone("Europe/Berlin")


@pytest.mark.parametrize(
    ("typed", "in_utc"),
    [
        ("2027-03-01 17:00", "2027-03-01 16:00"),
        ("2027-07-01 17:00", "2027-07-01 15:00"),
        ("2027-03-01", "2027-03-01 22:59:59"),
        ("2027-03-01 UTC", "2027-03-01 23:59:59"),
        ("2027-03-01T17:00Z", "2027-03-01 17:00"),
        ("2027-03-01T17:00:30-05:00", "2027-03-01 22:00:30"),
        ("2027-03-01 17:00 +0530", "2027-03-01 11:30"),
        ("2027-03-01 17:00 UTC-03:00", "2027-03-01 20:00"),
        ("1 March 2027 5pm america/new_york", "2027-03-01 22:00"),
        (" Mar 1, 2027  5:30 PM", "2027-03-01 16:30"),
        ("2027-10-31 02:30 +02:00", "2027-10-31 00:30"),
    ],
)
def test_a_time_is_read(typed, in_utc):
    assert read_when(typed, BERLIN)[0] == datetime.fromisoformat(in_utc)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/03/2027", "just one way"),
        ("01-03-2027", "just one way"),
        ("friday", "just one way"),
        ("2027-02-30", "just one way"),
        ("0027-03-01", "just one way"),
        ("2027-03-01 17", "just one way"),
        ("2027-03-01 17:00 EST", "no time zone 'EST'"),
        ("2027-03-01 17:00 UTC+2", "no time zone"),
        ("2027-03-01 17:00 +25:00", "no time zone"),
        ("2027-03-01 17:00 Europe/Berln", "Did you mean 'Europe/Berlin'"),
        ("2027-03-28 02:30", "twice or never"),
        ("2027-10-31 02:30", "twice or never"),
    ],
)
def test_a_doubtful_time_is_refused(typed, cause):
    with pytest.raises(UserError, match=cause):
        read_when(typed, BERLIN)


def test_periods():
    hours = {"2d": 48, "+36 hours": 36, "1w 2D": 216, "90min": 1.5, "1.5 days": 36}
    assert {text: read_period(text) / timedelta(hours=1) for text in hours} == hours
    assert not any(map(read_period, ["", "2", "-2d", "2 months", "1 Mar 2027", "2d later"]))


def test_days_keep_the_time_of_day_when_the_clocks_change():
    later = BERLIN.after(read_when("2027-03-27 17:00", BERLIN)[0], timedelta(days=2))
    assert BERLIN.shown(later) == "Mon 29 Mar 2027, 17:00 Europe/Berlin (UTC+02:00)"
    assert Zone("-03:30").shown(later) == "Mon 29 Mar 2027, 11:30 UTC-03:30"


def test_the_computers_zone(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert Zone.of_this_computer() == Zone("Asia/Tokyo")
