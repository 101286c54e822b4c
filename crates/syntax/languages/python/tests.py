from sums import add, half


def test_adds_two():
    assert add(1, 2) == 3


def test_halves():
    assert half(2) == 1
