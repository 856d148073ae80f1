"""Prints backends/cpu/text/unicode_tables.inc from this Python's Unicode database.

The result is committed, so that a build's answers do not depend on the Python that made it.
"""

import itertools
import sys
import textwrap
import unicodedata
from collections.abc import Callable, Iterable

CODES = range(sys.maxunicode + 1)


def simple_lower(character: str) -> str:
    """The one character with a longer lower case, the dotted capital I, maps to its start."""
    return character.lower()[0]


def simple_upper(character: str) -> str:
    """Greek letters with a longer upper case have their one-to-one mapping as their title case."""
    return next(
        form for form in (character.upper(), character.title(), character) if len(form) == 1
    )


def case_runs(convert: Callable[[str], str]) -> list[str]:
    runs: list[tuple[int, int, int, int]] = []
    for code in CODES:
        distance = ord(convert(chr(code))) - code
        if distance == 0:
            continue
        if runs:
            first, last, step, known = runs[-1]
            if known == distance and code - last in ((1, 2) if first == last else (step,)):
                runs[-1] = (first, code, code - last, distance)
                continue
        runs.append((code, code, 1, distance))
    return ["{{{:#x},{:#x},{},{}}}".format(*run) for run in runs]


def print_table(declaration: str, items: Iterable[str]) -> None:
    lines = textwrap.fill(", ".join(items), 100, initial_indent="  ", subsequent_indent="  ")
    print(f"static const {declaration}[] = {{\n{lines}\n}};")


def main() -> None:
    categories = [unicodedata.category(chr(code)) for code in CODES]
    names = ["Cn", *sorted(set(categories) - {"Cn"})]
    starts = [next(run) for _, run in itertools.groupby(CODES, categories.__getitem__)]
    print(f"/* Written by cmake/unicode_tables.py from Unicode {unicodedata.unidata_version}. */")
    print("// clang-format off")
    print_table("case_run lower_runs", case_runs(simple_lower))
    print_table("case_run upper_runs", case_runs(simple_upper))
    print(f'static const char category_names[] = "{"".join(names)}";')
    print("/* A run's first character, above a byte that holds the position of its category. */")
    runs = (f"{start << 8 | names.index(categories[start]):#x}" for start in starts)
    print_table("uint32_t category_runs", runs)
    print("// clang-format on")


if __name__ == "__main__":
    main()
