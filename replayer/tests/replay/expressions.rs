//! How far doubt spreads through an expression, and what one says where a class has no roles.

use ttd_format::object::Kind;
use ttd_format::{ObjectId, Step, Token};
use ttd_replayer::eval::Expression;
use ttd_replayer::{State, Value};

use crate::model::{Model, text};

const UNSET: Value = Value::Unbound;

/// A class as version 1 has it, whose order of resolution has the next id.
fn class(model: &mut Model, id: u64, module: &str, name: &str) -> Value {
    let order = model.snapshot(id + 1, Kind::Tuple, &[], &[Value::Object(ObjectId(id))]);
    let items = [text(name), text(name), text(module), order, Value::Int(0)];
    model.snapshot(id, Kind::Class, &[], &items)
}

/// The answers where `a` has the dict `{'x': 1, 'y': 2}`, in which these items are doubted.
fn answers<const N: usize>(class_name: &str, doubted: (u32, u32), asked: [&str; N]) -> [String; N] {
    let mut model = Model::new();
    let (module, name) = class_name.split_once('.').unwrap();
    let (dict, own) =
        (class(&mut model, 0, "builtins", "dict"), class(&mut model, 2, module, name));
    let entries = [text("x"), Value::Int(1), text("y"), Value::Int(2)];
    let dict = model.snapshot(4, Kind::Dict, &[dict], &entries);
    let instance = model.snapshot(5, Kind::Instance, &[own, dict, UNSET], &[]);
    model.call(0, instance);
    let (start, end) = doubted;
    if start < end {
        model.put(Token::Drift { object: ObjectId(4), since: Step(0), start, end }, &[]);
    }
    model.call(0, Value::None);
    let state = State::new(&model.timeline(), Step(0)).unwrap();
    asked.map(|text| {
        let result = Expression::parse(text).unwrap().evaluate(&state.top().unwrap());
        result.and_then(|value| value.render(&state, 80)).unwrap_or_else(|error| error.to_string())
    })
}

#[test]
fn a_doubted_value_leaves_the_other_entries_and_the_keys_certain() {
    let asked =
        ["a.x", "a.y", "a.__dict__['x']", "a.__dict__.get('y')", "'z' in a.__dict__", "a.z"];
    let lacking = "AttributeError: 'SimpleNamespace' object has no attribute 'z'";
    assert_eq!(
        answers("types.SimpleNamespace", (3, 4), asked),
        ["1", "2 <uncertain>", "1", "2 <uncertain>", "False", lacking]
    );
}

#[test]
fn a_failure_that_rests_on_doubted_keys_is_marked() {
    let asked = ["a.x", "a.__dict__['z']", "[0][a.y]", "a.z"];
    let [certain, key, index, attribute] = answers("types.SimpleNamespace", (2, u32::MAX), asked);
    assert_eq!([certain, key], ["1", "KeyError: 'z' <uncertain>"]);
    assert_eq!(index, "IndexError: list index out of range <uncertain>");
    assert!(attribute.starts_with("AttributeError") && attribute.ends_with("<uncertain>"));
}

#[test]
fn a_librarys_class_with_no_roles_may_hide_anything() {
    let [held, class, lacking] = answers("library.Model", (0, 0), ["a.x", "a.__class__", "a.z"]);
    assert_eq!([held, class], ["1 <uncertain>", "<class 'library.Model'> <uncertain>"]);
    assert!(lacking.contains("`library.Model.z` may be a property"));
}
