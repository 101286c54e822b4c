"""Adds up working hours."""

from timesheet.durations import format_duration, parse_duration
from timesheet.shifts import Shift, merge, pay

__all__ = ["Shift", "format_duration", "merge", "parse_duration", "pay"]
