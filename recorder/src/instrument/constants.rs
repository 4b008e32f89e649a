//! The `repr` of a code object's constants, for `dis`.

use crate::cpython::{Obj, known};

/// The characters after which the rest of a constant is left out.
const BUDGET: usize = 10_000;
const MAX_DEPTH: usize = 20;

pub fn repr(constant: Obj) -> String {
    let mut text = String::new();
    write(&mut text, constant, 0);
    text
}

/// `code.replace` can make any object a constant, so only exact built-in types are asked.
fn write(text: &mut String, constant: Obj, depth: usize) {
    let known = known();
    let scalars = [known.int, known.bool, known.float, known.complex, known.ellipsis, known.code];
    let is_short = if constant.is(known.str) {
        constant.str_length() <= BUDGET
    } else if constant.is(known.bytes) {
        constant.bytes().len() <= BUDGET
    } else if constant.is(known.int) {
        constant.int_digits().1.len() <= BUDGET
    } else {
        constant == known.none || scalars.into_iter().any(|class| constant.is(class))
    };
    let mut list = |open: &str, items: &mut dyn Iterator<Item = Obj>, close: &str| {
        *text += open;
        for (index, item) in items.enumerate() {
            *text += if index > 0 { ", " } else { "" };
            if text.len() > BUDGET || depth > MAX_DEPTH {
                *text += "...";
                break;
            }
            write(text, item, depth + 1);
        }
        *text += close;
    };
    if constant.is(known.tuple) {
        let items = constant.tuple();
        list("(", &mut items.iter().copied(), if items.len() == 1 { ",)" } else { ")" });
    } else if constant.is(known.slice) {
        list("slice(", &mut constant.slice_parts().into_iter(), ")");
    } else if constant.is(known.frozenset) {
        let set = constant.expect_set();
        let (open, close) =
            if set.length() == 0 { ("frozenset(", ")") } else { ("frozenset({", "})") };
        list(open, &mut (0..set.slots()).filter_map(|slot| set.member(slot).non_null()), close);
    } else {
        let repr = is_short.then(|| constant.c_repr(constant.class())).flatten();
        *text += &repr.map_or_else(|| "<not recorded>".into(), |repr| repr.string());
    }
}
