"""The folders of each crate import one way, and tools/layers.py reports it when they do not."""

import pytest

from harness import ROOT
from tools import layers


def root(*order):
    """A crate's root file, whose table has these modules."""
    rows = "".join(f"//! | [`{name}`] | What it is for. |\n" for name in order)
    modules = "".join(f"mod {name};\n" for name in order)
    return f"//! | Module | Purpose |\n//! | --- | --- |\n{rows}\n{modules}"


SOUND = {
    "lib.rs": root("low", "high") + "pub use high::Session;\n",
    "low.rs": "pub struct Step;\n",
    "high/mod.rs": """
        mod heap;
        mod query;
        mod session;
        pub use heap::Object;
        pub use query::*;
        pub use session::Session;
    """,
    "high/session.rs": "use super::query::Search;\npub struct Session(Search);\n",
    "high/heap/mod.rs": "use crate::low::Step;\npub struct Object(Step);\n",
    "high/query/mod.rs": "use crate::high::Object;\npub struct Search(Object);\n",
}


@pytest.fixture
def faults_with(tmp_path):
    """The faults of the sound crate, once each text is added to its file."""

    def faults(additions):
        for name in SOUND | additions:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(SOUND.get(name, "") + additions.get(name, ""))
        return layers.faults(tmp_path)

    return faults


@pytest.mark.parametrize(
    "source", layers.sources(ROOT), ids=lambda source: str(source.parent.relative_to(ROOT))
)
def test_the_crate_imports_one_way(source):
    assert layers.faults(source) == []


def test_a_sound_crate_has_no_fault(faults_with):
    assert faults_with({}) == []


@pytest.mark.parametrize(
    ("code", "path"),
    [
        ("use crate::high::session::Session;", "crate::high::session::Session"),
        ("use crate::{high::{Session as Other}, low::Step};", "crate::high::Session"),
        ("use crate::high::session::*;", "crate::high::session::*"),
        ("use crate::Session;", "crate::Session"),
        ("fn open() { super::high::Session::new(); }", "super::high::Session::new"),
        ("mod tests { use super::super::Session; }", "super::super::Session"),
    ],
)
def test_an_import_against_the_order_is_reported(faults_with, code, path):
    assert faults_with({"low.rs": code}) == [
        f"low.rs: `{path}` is from high/session.rs, which comes later in the order"
    ]


@pytest.mark.parametrize(
    "code",
    [
        "/// See [`crate::high::Session`].",
        "/* use crate::high::Session; */",
        'const NAME: &str = "crate::high::Session";',
        'const NAME: &str = r#"a " and crate::high::Session"#;',
        "use other_crate::high::Session;",
    ],
)
def test_a_mention_is_no_import(faults_with, code):
    assert faults_with({"low.rs": code}) == []


def test_a_cycle_through_re_exports_is_reported(faults_with):
    # Neither folder names the other: both go through high/mod.rs.
    (fault,) = faults_with({"high/heap/mod.rs": "use super::Search;"})
    assert fault.startswith("a cycle: ")
    assert sorted(fault.removeprefix("a cycle: ").split("; ")) == [
        "high/heap/mod.rs imports `super::Search`",
        "high/query/mod.rs imports `crate::high::Object`",
    ]


def test_a_cycle_between_a_folder_and_its_subfolder_is_reported(faults_with):
    (fault,) = faults_with({"high/query/mod.rs": "use crate::Session;"})
    assert sorted(fault.removeprefix("a cycle: ").split("; ")) == [
        "high/query/mod.rs imports `crate::Session`",
        "high/session.rs imports `super::query::Search`",
    ]


@pytest.mark.parametrize(
    "additions",
    [{"lib.rs": "mod extra;", "extra.rs": ""}, {"lib.rs": "//! | `extra` | Long gone. |"}],
    ids=["module without a row", "row without a module"],
)
def test_a_table_that_differs_from_the_modules_is_reported(faults_with, additions):
    assert faults_with(additions) == [
        "lib.rs: `extra` must be both a module and a row of the table"
    ]
