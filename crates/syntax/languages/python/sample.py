import os


class Base:
    def size(self):
        return 0


class Shelf(Base, dict):
    def size(self):
        return len(self)

    def label(self, name=None, loud=False):
        """A docstring is never altered."""
        # A missing name is allowed.
        if name is None:
            name = "shelf: "

        text = name.strip().lower()
        return text if loud else "quiet"


def total(items, low, high):
    result = 0
    seen = []
    for index in range(high):
        if not items[index]:
            continue
        if index < low or index > high - 1:
            break
        result += items[index] * 2
        seen.append(result)
    try:
        result = max(result, low)
    except TypeError:
        pass
    if seen:
        return os.sep
    else:
        return result
