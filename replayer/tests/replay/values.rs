//! How values read, as text and as JSON.

use serde_json::json;
use ttd_format::object::Kind;
use ttd_format::{ObjectId, Step, Token};
use ttd_replayer::analysis::dump;
use ttd_replayer::{State, Value};

use crate::model::{Model, text};

const UNSET: Value = Value::Unbound;

fn object(id: u64) -> Value {
    Value::Object(ObjectId(id))
}

/// The state in a function whose argument is `value`.
fn holding(mut model: Model, value: &Value) -> State {
    model.call(0, value.clone());
    State::new(&model.timeline(), Step(0)).unwrap()
}

fn dumped(state: &State) -> String {
    let mut line = Vec::new();
    dump::write_step(state, &[], true, &mut line).unwrap();
    String::from_utf8(line).unwrap()
}

fn argument(state: &State) -> serde_json::Value {
    serde_json::from_str::<serde_json::Value>(&dumped(state)).unwrap()["locals"]["a"].take()
}

#[test]
fn an_instance_has_members_fields_and_its_dict() {
    let mut model = Model::new();
    let [name, member, set, unset] = ["Cart\x1b\u{9b}", "args", "owner", "unset"].map(text);
    let layout = [name.clone(), name, text("shop"), UNSET, Value::Int(1), member, set, unset];
    let class = model.snapshot(0, Kind::Class, &[], &layout);
    let dict = model.snapshot(1, Kind::Dict, &[], &[UNSET, UNSET, text("me"), object(2)]);
    let fields = [class, dict, UNSET, Value::None, Value::Int(7)];
    let cart = model.snapshot(2, Kind::Instance, &fields, &[]);
    let state = holding(model, &cart);
    let expected = json!({
        "type": "Cart\x1b\u{9b}", "id": 2,
        "members": {"args": {"type": "NoneType", "repr": "None"}},
        "attrs": {"owner": {"type": "int", "repr": "7"}, "me": {"ref": 2}},
    });
    assert_eq!(argument(&state), expected);
    assert!(!dumped(&state).trim_end().contains(char::is_control));
    assert_eq!(state.render(&cart, 80).unwrap(), r"Cart\x1b\x9b(owner=7, me=Cart\x1b\x9b(...))");
}

#[test]
fn containers_read_as_in_python() {
    let mut model = Model::new();
    let single = model.snapshot(0, Kind::Tuple, &[], &[Value::Int(1)]);
    let empty = model.snapshot(1, Kind::Set, &[], &[UNSET]);
    let deque = model.snapshot(2, Kind::Deque, &[], &[empty, object(3)]);
    let dict = model.snapshot(3, Kind::Dict, &[], &[single, deque]);
    let state = holding(model, &dict);
    assert_eq!(state.render(&dict, 80).unwrap(), "{(1,): deque([set(), {...}])}");
    let pretty = "{\n    (1,): deque([\n        set(),\n        {...},\n    ]),\n}";
    assert_eq!(state.render_pretty(&dict, 80, 20).unwrap(), pretty);
}

#[test]
fn a_long_string_is_a_prefix_of_its_buffer() {
    let mut model = Model::new();
    model.snapshot(0, Kind::StrBuffer, &[], &[text("né"), text("e à")]);
    let state = holding(model, &Value::None);
    let prefix = |length| state.render(&Value::Long { buffer: ObjectId(0), length }, 80).unwrap();
    assert_eq!(prefix(3), "'née'");
    assert_eq!(prefix(9), "'née à' <4 more not recorded>");
}

#[test]
fn what_is_cut_or_unchecked_is_marked() {
    let mut model = Model::new();
    let tuple = model.snapshot(0, Kind::Tuple, &[], &[]);
    let list = model.snapshot(1, Kind::List, &[UNSET, UNSET, Value::Int(9)], &[tuple]);
    model.put(Token::Unchecked, &[]);
    let state = holding(model, &list);
    assert_eq!(state.render(&list, 80).unwrap(), "[()] <8 more not recorded> <uncertain>");
    let dumped = argument(&state);
    assert_eq!((&dumped["omitted"], &dumped["uncertain"]), (&json!(8), &json!(true)));
}

#[test]
fn deep_nesting_needs_no_deep_stack() {
    const DEPTH: u64 = 100_000;
    let mut model = Model::new();
    let nest = |inner, id| model.snapshot(id, Kind::List, &[], &[inner]);
    let outermost = (0..DEPTH).fold(Value::None, nest);
    let state = holding(model, &outermost);
    assert_eq!(dumped(&state).matches("\"items\"").count() as u64, DEPTH);
    assert!(state.render(&outermost, usize::MAX).unwrap().contains("[[...]]"));
}
