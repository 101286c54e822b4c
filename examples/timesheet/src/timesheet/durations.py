"""Durations such as `1h30m`, counted in minutes."""

UNITS = {"d": 24 * 60, "h": 60, "m": 1}


def parse_duration(text: str) -> int:
    """The minutes in a duration. Case and outer white space do not matter."""
    total, digits = 0, ""
    for character in text.strip().lower():
        if character.isdigit():
            digits += character
        elif character in UNITS and digits:
            total += int(digits) * UNITS[character]
            digits = ""
        else:
            raise ValueError(f"not a duration: {text!r}")
    if digits:
        raise ValueError(f"the last number has no unit: {text!r}")
    return total


def format_duration(minutes: int) -> str:
    """The shortest text that `parse_duration` reads as `minutes`."""
    if minutes == 0:
        return "0m"
    parts = []
    for unit, size in UNITS.items():
        count, minutes = divmod(minutes, size)
        if count > 0:
            parts.append(f"{count}{unit}")
    return "".join(parts)
