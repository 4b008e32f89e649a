//! Names the element of an object that holds a value.

use ttd_format::object::{Kind, class, field};
use ttd_format::{ObjectId, Part};

use super::Shown;
use crate::error::Result;
use crate::state::State;
use crate::store::{Object, Value};
use crate::text::inert;

/// Names an element of an object.
pub(crate) fn holder(state: &State, id: ObjectId, part: Part, index: usize) -> Result<String> {
    let view = state.view_object(id)?;
    let name = inert(&view.type_name());
    let attribute = |class: &Object| {
        let name = class.item(class::NAMES + index.checked_sub(field::ATTRIBUTES)?);
        name.as_name().map(|name| inert(&name))
    };
    Ok(match (part, view.kind()) {
        (Part::Fields, _) => match view.class.as_deref().and_then(attribute) {
            Some(attribute) => format!("{name}.{attribute} ="),
            None => format!("in {name}:"),
        },
        (_, Kind::StrBuffer | Kind::BytesBuffer) => "in a long text:".into(),
        (_, Kind::Dict) if index.is_multiple_of(2) => format!("key of {name}:"),
        (_, Kind::Dict) => match view.object.item(index - 1) {
            key @ Value::Str(_) if state.top()?.globals_id() == Some(id) => {
                format!("{} =", inert(&key.as_name().unwrap_or_default()))
            }
            key => format!("{name}[{}] =", Shown::brief(state, key)?.text),
        },
        (_, Kind::List | Kind::Tuple | Kind::Deque) => format!("{name}[{index}] ="),
        _ => format!("in {name}:"),
    })
}
