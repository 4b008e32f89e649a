//! The state at a step is the model's, however the step is reached.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use ttd_format::{ObjectId, Step};
use ttd_replayer::analysis::dump;
use ttd_replayer::analysis::info::Info;
use ttd_replayer::{Command, Event, Session, State, Value};

use crate::model::{self, FUNCTIONS, Frame, LINES, Model, Moment, NAMES, text};

/// What to do, and numbers from which to draw its details.
type Action = (u8, [Index; 4]);

fn act(model: &mut Model, (action, [a, b, c, d]): Action) {
    let lists = model.lists.len();
    let value = |pick: Index| match pick.index(3) {
        0 if lists > 0 => Value::Object(ObjectId((pick.index(3 * lists) % lists) as u64)),
        1 => text(&format!("t{}", pick.index(99))),
        _ => Value::Int(pick.index(3000) as i64 - 2500),
    };
    let is_running = !model.stack().is_empty();
    match action {
        0 | 1 => model.chunk(),
        2 => model.switch(1 + a.index(3) as u32),
        3 => {
            model.lists.push([b, c, d][..a.index(4)].iter().copied().map(value).collect());
            model.snapshot_list(lists);
        }
        4 if lists > 0 => drop(model.snapshot_list(a.index(lists))),
        5..=8 if lists > 0 => {
            let list = a.index(lists);
            let start = b.index(model.lists[list].len() + 1);
            let removed = c.index(3).min(model.lists[list].len() - start);
            model.splice(list, start, removed, &[value(a), value(b), value(c)][..d.index(4)]);
        }
        9 if lists > 0 => model.drift(a.index(lists), b.index(model.moments.len() + 1)),
        10 if !model.suspended.is_empty() => model.resume(a.index(model.suspended.len())),
        11 | 12 if is_running => {
            model.leave(*a.get(&[Event::Return, Event::Yield, Event::Unwind]));
        }
        13 | 14 if is_running => model.store(a.index(NAMES.len()) as u32, value(b)),
        15 if is_running => model.store(a.index(NAMES.len()) as u32, Value::Unbound),
        16 if is_running => model.raise(value(a)),
        17..=21 if is_running => model.line(1 + a.index(LINES as usize - 1) as u32),
        _ => model.call(a.index(FUNCTIONS.len()) as u32, value(b)),
    }
}

fn runs() -> impl Strategy<Value = Vec<Action>> {
    prop::collection::vec((0..23_u8, any::<[Index; 4]>()), 0..150)
}

fn play(actions: &[Action]) -> Model {
    let mut model = Model::new();
    model.call(0, Value::None);
    actions.iter().for_each(|&action| act(&mut model, action));
    model
}

fn observe(state: &State, lists: usize) -> Moment {
    let frames = state.frames().map(Result::unwrap).map(|frame| {
        let locals = frame.locals().unwrap();
        let slots = NAMES.map(|name| locals.get(name).map_or(Value::Unbound, |v| v.value.clone()));
        Frame { id: frame.id, code: frame.code.id, line: frame.line().unwrap(), slots }
    });
    let lists = (0..lists as u64).map(|id| state.view_object(ObjectId(id)).unwrap());
    Moment {
        event: state.event(),
        thread: state.thread(),
        stack: frames.collect(),
        lists: lists.map(|list| (list.items().cloned().collect(), list.marks.uncertain)).collect(),
    }
}

fn run(session: &mut Session, line: &str) -> ttd_replayer::Result<usize> {
    session.execute(&Command::parse(line)?)?;
    Ok(session.state().step().0 as usize)
}

proptest! {
    #![proptest_config(Config {
        cases: 96,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn forwards_backwards_and_jumps_agree(actions in runs(), jumps in any::<[Index; 32]>()) {
        let model = play(&actions);
        let (timeline, steps) = (model.timeline(), model.moments.len());
        let mut state = State::new(&timeline, Step(0)).unwrap();
        for step in (0..steps).chain((0..steps).rev()).chain(jumps.map(|jump| jump.index(steps))) {
            let expected = &model.moments[step];
            state.seek(Step(step as u64)).unwrap();
            prop_assert_eq!(&observe(&state, expected.lists.len()), expected);
            let alone = State::new(&timeline, Step(step as u64)).unwrap();
            prop_assert_eq!(&observe(&alone, expected.lists.len()), expected);
        }
    }

    #[test]
    fn searches_find_what_a_plain_scan_finds(actions in runs(), line in 1..LINES) {
        let mut model = play(&actions);
        model.put(ttd_format::Token::End { ending: ttd_format::Ending::Finished }, &[]);
        let mut session = Session::open(&model.timeline()).unwrap();
        run(&mut session, &format!("break {line}")).unwrap();
        let moments = &model.moments;
        let hits = |&step: &usize| {
            moments[step].event == Event::Line && moments[step].stack.last().unwrap().line == line
        };
        for here in 0..moments.len() {
            let on_thread = |&step: &usize| moments[step].thread == moments[here].thread;
            let expectations = [
                ("step", (here + 1..moments.len()).find(on_thread).unwrap_or(here)),
                ("rstep", (0..here).rfind(on_thread).unwrap_or(here)),
                ("continue", (here + 1..moments.len()).find(hits).unwrap_or(moments.len() - 1)),
                ("rcontinue", (0..here).rfind(hits).unwrap_or(0)),
            ];
            for (command, expected) in expectations {
                run(&mut session, &format!("goto {here}")).unwrap();
                prop_assert_eq!(run(&mut session, command).unwrap(), expected, "{}", command);
            }
        }
    }

    #[test]
    fn malformed_events_never_panic(actions in runs(), damage in any::<[(Index, Index, u8); 3]>()) {
        let mut chunks = play(&actions).chunks();
        for (chunk, at, byte) in damage {
            *at.get_mut(&mut chunk.get_mut(&mut chunks).events) = byte;
        }
        let timeline = model::timeline(&chunks).unwrap();
        let _ = Info::of(timeline.trace());
        for step in 0..timeline.steps().end.0 {
            if let Ok(state) = State::new(&timeline, Step(step)) {
                let _ = dump::write_step(&state, &[], true, &mut Vec::new());
            }
        }
        if let Ok(mut session) = Session::open(&timeline) {
            for command in ["b 3", "rc", "w", "locals", "ll", "n 9", "r", "rr", "c", "marks"] {
                let before = session.state().step();
                if run(&mut session, command).is_err() {
                    prop_assert_eq!(session.state().step(), before);
                }
            }
        }
    }
}

#[test]
fn an_object_is_not_rebuilt_across_lost_chunks() {
    let mut model = Model::new();
    model.lists.push(Vec::new());
    model.snapshot_list(0);
    model.call(0, Value::None);
    for number in 0..2 {
        model.chunk();
        model.splice(0, 0, 0, &[Value::Int(number)]);
        model.line(1);
    }
    let mut chunks = model.chunks();
    chunks.remove(1);
    let mut state = State::new(&model::timeline(&chunks).unwrap(), Step(0)).unwrap();
    assert!(state.view_object(ObjectId(0)).unwrap().marks.is_exact());
    assert!(state.seek(Step(1)).is_err());
    state.seek(Step(2)).unwrap();
    assert!(state.view_object(ObjectId(0)).unwrap().marks.omitted.is_some());
}

#[test]
fn a_long_chunk_is_walked_backwards_step_by_step() {
    let mut model = play(&[]);
    for number in 0..3000 {
        model.store(0, Value::Int(number));
        model.line(1);
    }
    let mut session = Session::open(&model.timeline()).unwrap();
    for expected in model.moments.iter().rev() {
        assert_eq!(&observe(session.state(), 0), expected);
        run(&mut session, "rstep").unwrap();
    }
}

#[test]
fn a_rare_change_is_found_from_any_distance() {
    let mut model = Model::new();
    model.call(0, Value::None);
    for list in 0..4 {
        model.lists.push(Vec::new());
        model.snapshot_list(list);
    }
    // On both sides of the ends of lookbacks, which span 16 and 256 chunks.
    let changed_in = [&[1, 16, 17, 255, 256][..], &[15, 257, 512], &[513], &[]];
    for chunk in 1..600 {
        model.chunk();
        // Some chunks have no step.
        (0..chunk % 3).for_each(|_| model.line(1));
        for list in (0..4).filter(|&list| changed_in[list].contains(&chunk)) {
            model.splice(list, 0, 0, &[Value::Int(chunk)]);
        }
    }
    let timeline = model.timeline();
    assert_eq!(timeline.directory(512).unwrap().lookbacks.len(), 2);
    for (step, expected) in model.moments.iter().enumerate() {
        let alone = State::new(&timeline, Step(step as u64)).unwrap();
        assert_eq!(&observe(&alone, expected.lists.len()), expected);
    }
}
