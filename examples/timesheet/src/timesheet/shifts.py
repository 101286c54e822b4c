"""Stretches of work, in minutes since midnight."""

from __future__ import annotations

from dataclasses import dataclass

FULL_DAY = 8 * 60


@dataclass(frozen=True, order=True)
class Shift:
    start: int
    end: int

    def length(self) -> int:
        return self.end - self.start

    def touches(self, other: Shift) -> bool:
        """Whether the two overlap, or one ends as the other starts."""
        return self.start <= other.end and other.start <= self.end


def merge(shifts: list[Shift]) -> list[Shift]:
    """The same time in order, with shifts that touch joined."""
    merged: list[Shift] = []
    for shift in sorted(shifts):
        if merged and merged[-1].touches(shift):
            earlier = merged.pop()
            merged.append(Shift(earlier.start, max(earlier.end, shift.end)))
        else:
            merged.append(shift)
    return merged


def pay(shifts: list[Shift], hourly: int, cap: int | None = None) -> int:
    """A day's pay, up to `cap`. Time past a full day counts double."""
    worked = sum(shift.length() for shift in merge(shifts))
    overtime = max(worked - FULL_DAY, 0)
    amount = (worked + overtime) * hourly // 60
    if cap is not None:
        return min(amount, cap)
    return amount
