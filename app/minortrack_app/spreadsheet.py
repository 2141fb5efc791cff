"""Users' text in a CSV file."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*([=@]|[+-](?![\d.]+(e[+-]?\d+)?$))")


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula.

    >>> as_text("=1+1"), as_text("-1.5"), as_text("flow")
    ("'=1+1", '-1.5', 'flow')
    """
    return f"'{cell}" if _FORMULA.match(cell) else cell
