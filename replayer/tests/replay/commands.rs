//! Where a session opens, and where its commands lead.

use ttd_format::object::Kind;
use ttd_format::{Ending, Token};
use ttd_replayer::{Command, Event, Session, Value};

use crate::model::{Model, text};

/// Steps are numbered in the comments.
fn program() -> Model {
    let mut model = Model::new();
    model.call(0, Value::None); // 0
    model.line(1); // 1
    model.call(1, Value::Int(7)); // 2
    model.line(1); // 3
    model.chunk();
    model.line(2); // 4
    model.leave(Event::Return); // 5
    model.line(2); // 6
    model.call(2, Value::None); // 7
    model.line(4); // 8
    model.leave(Event::Yield); // 9
    model.line(1); // 10
    model.chunk();
    model.chunk();
    model.resume(0); // 11
    model.line(5); // 12
    model.leave(Event::Yield); // 13
    model.line(3); // 14
    model
}

fn open(mut model: Model) -> Session {
    model.put(Token::End { ending: Ending::Finished }, &[]);
    Session::open(&model.timeline()).unwrap()
}

#[test]
fn commands_arrive() {
    let cases = [
        ("", 0),
        ("n 2", 6),
        ("goto 3; up; n", 6),
        ("goto 5; n", 6),
        ("goto 8; n", 12),
        ("goto 12; n", 13),
        ("goto 13; n", 14),
        ("goto 12; rn", 8),
        ("goto 6; rn", 1),
        ("goto 2; rn", 1),
        ("goto 2; r", 5),
        ("goto 4; rr", 2),
        ("goto 12; rr", 7),
        ("goto 4; rr 2", 1),
        ("goto 6; until", 14),
        ("b total; c", 3),
        ("b total; goto 1; n", 3),
        ("b cart.py:1; c 3", 10),
        ("b cart:2; goto end; rc; rc", 4),
        ("tbreak 2; c; c", 14),
        ("b 2; b 4; clear 1; c", 8),
        ("b 2; clear cart.py:2; c", 14),
        ("goto 4; mark here; goto end; goto here", 4),
        ("goto 4; goto 9; s 3; undo; undo", 4),
    ];
    for (commands, step) in cases {
        let mut session = open(program());
        for command in commands.split_terminator(';') {
            session.execute(&Command::parse(command).unwrap()).unwrap();
        }
        assert_eq!(session.state().step().0, step, "{commands}");
    }
}

#[test]
fn refusals_name_the_cause() {
    let cases = [
        ("contniue", "did you mean `continue`"),
        ("step x", "usage: step [COUNT]"),
        ("goto 15", "steps 0 to 14"),
        ("goto crash", "did not crash"),
        ("b totl", "did you mean `total`"),
        ("b art.py:1", "`art.py`"),
        ("b 99", "line 99"),
        ("p b", "no value at this step"),
        ("up", "outermost"),
    ];
    for (command, cause) in cases {
        let outcome = Command::parse(command).and_then(|parsed| open(program()).execute(&parsed));
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{command}: {message}");
    }
}

#[test]
fn a_run_that_died_opens_at_its_last_step_and_names_the_c_function() {
    let mut model = program();
    model.chunk();
    model.put(Token::Native, &[text("abort")]);
    let mut session = Session::open(&model.timeline()).unwrap();
    assert_eq!(session.state().step().0, 14);
    let stack = serde_json::to_value(session.execute(&Command::Where).unwrap()).unwrap();
    assert_eq!(stack["frames"][1], serde_json::json!({"kind": "native", "function": "abort"}));
}

#[test]
fn a_marked_run_opens_at_its_first_mark() {
    let mut model = program();
    for line in 1..3 {
        model.line(line);
        model.put(Token::Mark, &[Value::None]);
    }
    assert_eq!(open(model).state().step().0, 15);
}

#[test]
fn a_crash_opens_where_the_last_propagation_began() {
    let mut model = program();
    let exception = model.snapshot(0, Kind::Exception, &[], &[]);
    let mut raised_at = 0;
    for _caught_then_uncaught in 0..2 {
        model.line(1);
        model.call(1, Value::None);
        raised_at = model.moments.len() as u64;
        model.raise(exception.clone());
        model.chunk();
        model.line(2); // A `finally` block.
        model.leave(Event::Unwind);
        model.chunk();
        model.raise(exception.clone());
    }
    model.leave(Event::Unwind);
    model.put(Token::Uncaught, &[exception]);
    assert_eq!(open(model).state().step().0, raised_at);
}
