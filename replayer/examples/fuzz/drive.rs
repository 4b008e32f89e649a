//! Does to a trace all that the commands do, printing each action before it.

use std::io;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use ttd_format::Step;
use ttd_format::trace::Trace;
use ttd_redact::Shareable;
use ttd_replayer::analysis::dump;
use ttd_replayer::analysis::info::Info;
use ttd_replayer::commands::COMMANDS;
use ttd_replayer::search::Progress;
use ttd_replayer::store::output;
use ttd_replayer::text::json;
use ttd_replayer::tools::diff::Diff;
use ttd_replayer::tools::report::Report;
use ttd_replayer::tools::share::{self, Identity};
use ttd_replayer::{Command, Panes, Result, Session, State, Timeline};

pub const ANSWERED: &str = "answered";
pub const REFUSED: &str = "refused";

/// `$` stands for a variable.
#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "$[0]", "$[-1]", "$[1:]", "$[::-1]", "$[$]", "len($)", "$ == $", "$ < $", "$ in $", "$ + $",
    "$ * $", "$ ** $", "$ // $", "$ % $", "$ | $", "str($)", "repr($)", "type($)", "sorted($)",
    "list($)", "set($)", "dict($)", "sum($)", "max($)", "int($)", "float($)", "bool($)", "vars($)",
    "isinstance($, $)", "$.__class__", "$.__dict__", "$.args", "$.items()", "$.split()",
    "[x for x in $]", "{$: 1}", "f'{$!r:>9}'", "f'{$:,}'",
];

fn attempt<T>(action: &str, run: impl FnOnce() -> Result<T>) -> Option<T> {
    println!("{}", action.escape_debug());
    let outcome = run().map_err(|error| error.to_string());
    println!("{}", if outcome.is_ok() { ANSWERED } else { REFUSED });
    outcome.ok()
}

pub fn everything(file: Vec<u8>, original: &Path, random: &mut Rng) -> Option<()> {
    let trace = attempt("open", || Ok(Arc::new(Trace::from_bytes(file)?)))?;
    attempt("info", || Info::of(&trace).map(|info| json::write(&mut io::sink(), &info)));
    attempt("diff", || {
        let original = Arc::new(Trace::open(original)?);
        let traces = if random.bool() { [&original, &trace] } else { [&trace, &original] };
        let diff = Diff::of(traces, None, &Progress::default())?;
        Ok((diff.opening(), json::write(&mut io::sink(), &diff)))
    });
    let process = random.choice(trace.processes()).filter(|_| random.bool());
    let timeline = Timeline::new(&trace, process.map(|process| process.id.0)).ok()?;
    for _ in 0..3 {
        let from = any_step(&timeline, random);
        attempt(&format!("dump --values --from {from}"), || print_steps(&timeline, from));
    }
    let mut session = attempt("replay", || Session::open(&timeline))?;
    let mut panes = attempt("panes", || Ok(Panes::new(&session)))?;
    for _ in 0..40 {
        let line = command(&session, random);
        attempt(&line, || {
            let reply = session.execute(&Command::parse(&line)?)?;
            Ok(json::write(&mut io::sink(), &reply))
        });
        if random.u32(..8) == 0 {
            attempt("panes", || look(&mut panes, &session, random));
            attempt("complete", || Ok(session.complete(&format!("{line}."))));
        }
    }
    if random.u32(..4) == 0 {
        let trace = attempt("redact", || Ok(Shareable::of(&trace).ok()))??;
        attempt("report", || {
            Report::of(&trace, Some(timeline.process().id.0), &Identity::default())
        });
        let options = share::Options {
            max_size: random.u64(2_000..200_000),
            process: None,
            from: random.bool().then(|| any_step(&timeline, random)),
            to: None,
            drop_text: random.bool(),
            drop_sources: random.bool(),
            identity: Identity::default(),
        };
        attempt("share", || share::SharedCopy::of(&trace, options));
    }
    Some(())
}

fn any_step(timeline: &Timeline, random: &mut Rng) -> Step {
    let first = timeline.steps().start.0;
    Step(random.u64(first..=timeline.last_step().0.max(first)))
}

fn print_steps(timeline: &Arc<Timeline>, from: Step) -> Result<()> {
    let (mut state, end) = (State::new(timeline, from)?, from.0.saturating_add(3));
    let mut written = output::written(timeline, from..Step(end))?;
    for step in (from.0..end).map(Step) {
        state.seek(step)?;
        let output = written.remove(&step).unwrap_or_default();
        dump::write_step(&state, &output, true, &mut Vec::new())?;
    }
    Ok(())
}

fn look(panes: &mut Panes, session: &Session, random: &mut Rng) -> Result<()> {
    for _ in 0..2 {
        let (scene, _) = panes.scene(session)?;
        scene.overview.step(scene.overview.slot(session.state().step(), 80), 80);
        scene.variables.iter().filter(|_| random.bool()).for_each(|row| {
            panes.variables.toggle(&row.key);
        });
        if let Some(row) = random.choice(panes.calls.rows(session.viewed(), session.progress())?) {
            panes.calls.change(row.change);
        }
    }
    Ok(())
}

/// A variable in scope, or an attribute of one.
fn variable(session: &Session, random: &mut Rng) -> String {
    let scope = session.frame().and_then(|frame| match random.u32(..3) {
        0 => frame.globals(),
        _ => frame.locals(),
    });
    let variable = scope.ok().and_then(|scope| random.choice(scope.variables));
    let name = variable.map_or("x".into(), |variable| variable.name.to_string());
    let attributes = (random.u32(..4) == 0).then(|| session.complete(&format!("p {name}.")));
    attributes.and_then(|found| random.choice(found.candidates)).unwrap_or(name)
}

fn expression(session: &Session, random: &mut Rng) -> String {
    let mut text =
        if random.bool() { "$" } else { EXPRESSIONS[random.usize(..EXPRESSIONS.len())] }.to_owned();
    for _ in 0..text.matches('$').count() {
        text = text.replacen('$', &variable(session, random), 1);
    }
    text
}

/// Any command in the table, with arguments of the kind that its help asks for.
fn command(session: &Session, random: &mut Rng) -> String {
    let name = match random.u32(..10) {
        0 | 1 => return format!("goto {}", any_step(session.state().timeline(), random)),
        2 => "why",
        3 => ["p", "pp"][random.usize(..2)],
        _ => COMMANDS[random.usize(..COMMANDS.len())].names[0],
    };
    let wanted = COMMANDS.iter().find(|spec| spec.names[0] == name).map_or("", |s| s.arguments);
    let function = session.frame().map_or_default(|frame| frame.code.qualname.clone());
    let line = random.u32(1..60);
    let argument = match (name, wanted) {
        ("goto", _) => ["start", "end", "crash", "#1", "#2"][random.usize(..5)].into(),
        ("log", _) => format!("{line} f'{{{}}}'", expression(session, random)),
        ("find", _) => ["a", "1", "0", "-1.5", "error"][random.usize(..5)].into(),
        ("more", _) => ["", "here", "7"][random.usize(..3)].into(),
        ("catch", _) => ["", "Exception", "KeyError"][random.usize(..3)].into(),
        ("break" | "tbreak", _) if random.bool() => {
            format!("{line}, {}", expression(session, random))
        }
        _ if wanted.contains("EXPR") => expression(session, random),
        _ if wanted.is_empty() || wanted.starts_with('[') && random.bool() => String::new(),
        _ if wanted.contains("FUNCTION") || wanted == "NAME" => function,
        _ if wanted.contains("LINE") => line.to_string(),
        _ => random.u32(..4).to_string(),
    };
    format!("{name} {argument}")
}
