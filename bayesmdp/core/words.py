"""Numbers as a sentence can carry them."""


def rough(value: float, digits: int = 3) -> str:
    """So many significant digits, with no exponent unless the number is tiny."""
    value = float(f"{value:.{digits}g}")
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:zg}"
