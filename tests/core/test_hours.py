from datetime import datetime

import pytest

from nodgate.config import load
from nodgate.core import hours
from nodgate.errors import ConfigError

BERLIN = "Europe/Berlin"


def utc(text):
    return int(datetime.fromisoformat(f"{text}Z").timestamp() * 1000)


# 2027-01-04 is a Monday. Berlin's clocks skip 02:00 on 28 March, and show it twice on 31 October.
@pytest.mark.parametrize(
    ("shift", "zone", "now", "until"),
    [
        ("Mon-Fri 09:00-18:00", "Asia/Shanghai", "2027-01-04T00:59", None),
        ("Mon-Fri 09:00-18:00", "Asia/Shanghai", "2027-01-04T01:00", "2027-01-04T10:00"),
        ("Mon-Fri 09:00-18:00", "Asia/Shanghai", "2027-01-04T10:00", None),
        ("Mon-Fri 09:00-18:00", "Asia/Shanghai", "2027-01-09T03:00", None),
        ("周一至周五 ９：00–18:00", "Asia/Kolkata", "2027-01-08T03:30", "2027-01-08T12:30"),
        ("Friday 22:00 - 06:00", "UTC", "2027-01-09T05:59", "2027-01-09T06:00"),
        ("Friday 22:00 - 06:00", "UTC", "2027-01-08T05:59", None),
        ("Friday 22:00 - 06:00", "UTC", "2027-01-09T23:00", None),
        ("Sun 22:00-06:00", "America/Los_Angeles", "2027-01-04T09:00", "2027-01-04T14:00"),
        ("Sat-Mon", "UTC", "2027-01-04T23:59", "2027-01-05T00:00"),
        ("tues, Thurs 9:00-9:00", "UTC", "2027-01-06T08:00", "2027-01-06T09:00"),
        ("18:00-24:00", "UTC", "2027-01-06T18:00", "2027-01-07T00:00"),
        ("Mon-Fri 09:00-18:00", BERLIN, "2027-03-26T07:30", None),
        ("Mon-Fri 09:00-18:00", BERLIN, "2027-03-29T07:30", "2027-03-29T16:00"),
        ("Sat 22:00-06:00", BERLIN, "2027-03-27T21:00", "2027-03-28T04:00"),
        ("Sat 22:00-06:00", BERLIN, "2027-10-30T20:00", "2027-10-31T05:00"),
    ],
)
def test_hours_follow_the_local_clock(shift, zone, now, until):
    assert hours.on_duty_until([shift], zone, utc(now)) == (until and utc(until))


@pytest.mark.parametrize("night", ["2027-03-27T22:00", "2027-10-30T22:00"])
def test_a_handover_in_the_hour_that_changes_leaves_one_person_on_duty(night):
    for now in range(utc(night), utc(night) + 6 * 3600_000, 600_000):
        assert sum(bool(hours.on_duty_until([s], BERLIN, now)) for s in ("14:30-02:30", "02:30-14:30")) == 1


@pytest.mark.parametrize(
    ("person", "fault"),
    [
        ({"hours": "Mon-Fri"}, "need a timezone"),
        *(({"hours": "Sat", "timezone": z}, "no known time zone") for z in ("Beijing", "Asia", "../x", "")),
        *(
            ({"hours": h, "timezone": "UTC"}, "24-hour times")
            for h in ("9-18", "Mon 9am-5pm", "", "9:60-10:00", "9:00-5:00")
        ),
        ({"hours": "Mon-Fry 09:00-18:00", "timezone": "UTC"}, '"mon-fry" is no day'),
        ({"hours": ["Sat", "22:00-30:00"], "timezone": "UTC"}, "22:00-06:00"),
    ],
)
def test_bad_hours_are_named(person, fault):
    with pytest.raises(ConfigError) as caught:
        load.parse({"approvers": {"lead": person}}, None)
    assert [fault in each for each in caught.value.faults] == [True]
