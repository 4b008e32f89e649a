"""Which code is recorded."""

from pathlib import Path

import pytest

from harness.compare import record_unchanged
from harness.driver import output_of

PROJECT = {
    "main.py": """\
import colorsys, dataclasses
import helpers
from shop import cart, tax

@dataclasses.dataclass
class Item:
    price: int

def main():
    basket = cart.Cart()
    basket.add(Item(2))
    print(basket.total(), tax.rate(), helpers.assist(), colorsys.rgb_to_yiq(0, 0, 0))

main()
""",
    "helpers.py": "def assist():\n    return 1\n",
    "shop/__init__.py": "",
    "shop/tax.py": "def rate():\n    return 2\n",
    "shop/cart.py": """\
class Cart:
    def add(self, item):
        self.item = item

    def total(self):
        return self.item.price
""",
}
CART = {"Cart.add", "Cart.total"}
SHOP = CART | {"rate"}
OWN = SHOP | {"main", "assist"}
# From 3.14, annotations are a function of their own, which `dataclass` calls.
BODIES = {"<module>", "Cart", "Item", "Item.__annotate__"}


def functions_in(recording):
    return {row["function"] for row in recording.dump()} - BODIES


def record_project(ttd, python, *options):
    for name, source in PROJECT.items():
        ttd.write(name, source)
    return record_unchanged(ttd, python, "main.py", options=options)


def test_default_is_own_code_without_library_or_generated_code(ttd, python):
    assert functions_in(record_project(ttd, python)) == OWN


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--include colorsys", OWN | {"rgb_to_yiq"}),
        ("--include colorsys:rgb_*", OWN | {"rgb_to_yiq"}),
        ("--include colorsys:hls_*", OWN),
        ("--exclude helpers", OWN - {"assist"}),
        ("--exclude helpers.py", OWN - {"assist"}),
        ("--exclude help", OWN),
        ("--exclude shop", OWN - SHOP),
        ("--exclude shop/", OWN - SHOP),
        ("--exclude shop.cart", OWN - CART),
        ("--exclude shop/c*.py", OWN - CART),
        ("--exclude shop.cart:Cart.add", OWN - {"Cart.add"}),
        ("--exclude shop.tax --exclude helpers", OWN - {"rate", "assist"}),
        ("--only shop", SHOP),
        ("--only shop.*", SHOP),
        ("--only ./shop/tax.py", {"rate"}),
        ("--only shop.cart:Cart.*", CART),
        ("--only colorsys", {"rgb_to_yiq"}),
        ("--only helpers --only shop.tax", {"assist", "rate"}),
        ("--only shop --exclude shop.tax", CART),
    ],
)
def test_patterns(ttd, one_python, options, expected):
    assert functions_in(record_project(ttd, one_python, *options.split())) == expected


def test_depth_counts_recorded_frames_only(ttd, one_python):
    rows = record_project(ttd, one_python, "--only", "shop.tax:rate").dump()
    assert [(row["event"], row["depth"]) for row in rows] == [
        ("call", 1),
        ("line", 1),
        ("return", 1),
    ]


def test_installed_packages_are_left_out_until_included(ttd, python):
    output_of(python, "-m", "venv", "--without-pip", ttd.folder / ".venv")
    (packages,) = ttd.folder.glob(".venv/lib/*/site-packages")
    (packages / "vendor.py").write_text("def supply():\n    return 1\n")
    ttd.write("main.py", "import vendor\ndef main():\n    vendor.supply()\nmain()\n")
    inside = ttd.folder / ".venv/bin/python"
    assert functions_in(ttd.record(inside, "main.py")) == {"main"}
    assert functions_in(ttd.record(inside, "--include", "vendor", "main.py")) == {"main", "supply"}


NAPPER = """\
import asyncio

async def main():
    before = 1
    await asyncio.sleep(0.01)
    print("awake")

asyncio.run(main())
"""


def test_step_from_an_await_into_asyncio_and_back(ttd, python):
    script = ttd.write("napper.py", NAPPER)
    recording = record_unchanged(ttd, python, script, options=["--include", "asyncio"])
    rows = recording.dump()
    at_await, entered = next(
        rows[i : i + 2]
        for i, row in enumerate(rows)
        if (row["event"], row["function"], row["line"]) == ("line", "main", 5)
    )
    assert (entered["event"], entered["function"]) == ("call", "sleep")
    assert Path(entered["file"]).parts[-2:] == ("asyncio", "tasks.py")
    assert entered["depth"] == at_await["depth"] + 1
    resumes = [row for row in rows if (row["event"], row["function"]) == ("call", "sleep")]
    assert [row["frame"] for row in resumes] == [entered["frame"]] * 2

    arrive = "break napper.py:5", "continue"
    assert "async def sleep(" in recording.transcript(*arrive, "step", "list")
    *_, outside, _, inside, delay, _, back = recording.replay(
        *arrive, "where", "step", "where", "p delay", "rstep", "where"
    )
    assert "tasks.py" in str(inside)
    assert "0.01" in str(delay)
    assert back == outside != inside
