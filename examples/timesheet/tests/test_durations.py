import pytest

from timesheet import format_duration, parse_duration


@pytest.mark.parametrize(("text", "minutes"), [("45m", 45), ("1h30m", 90), ("2d", 2880)])
def test_units_add_up(text, minutes):
    assert parse_duration(text) == minutes


def test_case_and_blanks_are_ignored():
    assert parse_duration(" 2H ") == 120


@pytest.mark.parametrize("text", ["h", "90", "1x"])
def test_nonsense_is_refused(text):
    with pytest.raises(ValueError):
        parse_duration(text)


def test_zero_has_a_unit():
    assert format_duration(0) == "0m"


def test_empty_units_are_left_out():
    assert format_duration(1445) == "1d5m"
