"""Every example in config/strategies passes `check`, and does with its events what it says."""

import pytest

from harness.examples import Example
from harness.paths import ROOT

EXAMPLES = ROOT / "config" / "strategies"

# Where to look, the rows found there, and the number of dead letters.
RESULTS = {
    "optimistic": ("products", ["(1,45,8)", "(2,1,0)"], 0),
    "pessimistic": ("accounts", ["(1,98.75,1)", "(2,49.40,2)"], 1),
    "advisory": ("customers", ["(1,420)", "(2,5)"], 0),
    "delta": (
        "stock_live",
        [
            '(bolt,85,2,"2027-01-02 10:05:00+00")',
            "(nut,80,0,)",
            '(washer,200,1,"2027-01-02 10:01:00+00")',
        ],
        0,
    ),
    "refresh": ("products", ["(1,4.33)", "(2,3.00)"], 0),
    "ids": (
        "(SELECT name, uses, id = 1 FROM tags)",
        ["(new,2,f)", "(organic,1,f)", "(sale,11,t)"],
        0,
    ),
    "expect": ("pages", ['(1,"Hex bolt","Zinc-plated steel.",5)'], 1),
}


@pytest.mark.parametrize("name", sorted(folder.name for folder in EXAMPLES.iterdir()))
def test_example(db, new_daemon, name):
    Example(EXAMPLES / name, new_daemon()).run()

    table, rows, dead_letters = RESULTS[name]
    assert db.value(f"SELECT array_agg(each::text ORDER BY each) FROM {table} AS each") == rows
    assert len(db.dead_letters()) == dead_letters
