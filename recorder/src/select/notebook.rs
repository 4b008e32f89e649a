//! The cells of IPython and Jupyter, whose source is in `linecache` and not on disk.

use crate::cpython::{Class, Dict, Obj, known};

pub fn is_cell(filename: &str) -> bool {
    filename.starts_with("<ipython-input-") || filename.contains("/ipykernel_")
}

pub fn source(filename: &str) -> Option<Vec<u8>> {
    let only = |object: Obj, class: Class| object.non_null().filter(|object| object.is(class));
    let known = known();
    let modules = Dict::of_modules()?;
    let linecache = only(modules.named("linecache"), known.module)?;
    let cache = only(linecache.stored_attribute("cache"), known.dict)?;
    let entry = only(cache.expect_dict().named(filename), known.tuple)?;
    let lines = only(*entry.tuple().get(2)?, known.list)?;
    let lines = lines.list().iter().map(|&line| only(line, known.str).map(Obj::string));
    lines.collect::<Option<String>>().map(String::into_bytes)
}
