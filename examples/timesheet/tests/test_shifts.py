from timesheet import Shift, merge, pay


def test_length_is_in_minutes():
    assert Shift(540, 600).length() == 60


def test_adjacent_shifts_are_joined():
    assert merge([Shift(600, 660), Shift(540, 600)]) == [Shift(540, 660)]


def test_shift_inside_another_adds_nothing():
    assert merge([Shift(0, 100), Shift(10, 20)]) == [Shift(0, 100)]


def test_a_break_keeps_shifts_apart():
    assert merge([Shift(0, 10), Shift(20, 30)]) == [Shift(0, 10), Shift(20, 30)]


def test_ordinary_hours_are_paid_once():
    assert pay([Shift(540, 660)], hourly=30) == 60


def test_overtime_counts_double():
    assert pay([Shift(0, 540)], hourly=60) == 600


def test_pay_stops_at_the_cap():
    assert pay([Shift(0, 540)], hourly=60, cap=500) == 500
