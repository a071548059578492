"""CSV files in which a spreadsheet runs no name as a formula."""

import pandas as pd

# Apostrophes are counted in, so that a name that really begins with "'=" can be read back too.
_FORMULA = r"^('*[=+\-@\t\r])"


def render_csv(frame: pd.DataFrame) -> str:
    """The table, unrounded, with an apostrophe before any text that begins like a formula."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).astype("string")
    guarded = {name: texts[name].str.replace(_FORMULA, r"'\1", regex=True) for name in texts}
    return str(frame.assign(**guarded).to_csv(index=False, lineterminator="\n"))
