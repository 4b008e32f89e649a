//! A comparison as lines of text. Whoever prints a line makes it inert first.

use std::path::PathBuf;

use ttd_format::Stream;
use ttd_replayer::analysis::why::Explanation;
use ttd_replayer::tools::diff::{
    Clue, Diff, Does, Finding, Next, Outcome, OutcomeKind, Parting, Point, SIDES,
};

use crate::present::{Paths, ending, spaced};

/// The characters shown of an expression or a line of source.
const CODE_WIDTH: usize = 100;

pub struct Text<'a> {
    diff: &'a Diff,
    paths: [Paths; 2],
    lines: Vec<String>,
}

impl<'a> Text<'a> {
    pub fn new(diff: &'a Diff) -> Self {
        Self {
            diff,
            paths: diff.runs.each_ref().map(|run| Paths::new(&run.directory)),
            lines: Vec::new(),
        }
    }

    pub fn all(
        mut self,
        files: [&PathBuf; 2],
        shows_process: bool,
        commands: &[String],
    ) -> Vec<String> {
        let diff = self.diff;
        for (side, run) in diff.runs.iter().enumerate() {
            let process =
                if shows_process { format!("process {}, ", run.process) } else { "".into() };
            let raised = run.crash.as_ref().and_then(|crash| crash.exception.as_ref());
            let end = match raised {
                Some(raised) => format!("failed with {}", raised.text),
                None => format!("ended {}", ending(run.ending)),
            };
            let (file, python) = (files[side].display(), &run.python);
            self.side(
                "",
                side,
                &format!("{file}: {process}Python {python}, {} steps, {end}", run.steps),
            );
        }
        self.lines.push(String::new());
        match (&diff.parting, &diff.outcome) {
            (Some(parting), _) => self.parting("", "The runs part", parting),
            (None, Some(outcome)) => self.outcome(outcome),
            (None, None) if diff.same => {
                self.say("The runs take the same path, print the same and end alike.")
            }
            (None, None) => {
                self.say("The runs print the same, and no parting decides how they end.")
            }
        }
        self.clues();
        self.asides();
        let changed = diff.changed_files.iter().map(|file| self.paths[0].line(file, None));
        let changed = Vec::from_iter(changed).join(", ");
        let changed = (!changed.is_empty()).then(|| format!("The source differs in {changed}."));
        self.section(None, changed.into_iter().chain(diff.notes.iter().cloned()));
        self.section(Some("To open both there:"), commands.iter().map(|it| format!("  {it}")));
        self.lines
    }

    fn say(&mut self, line: &str) {
        self.lines.push(line.into());
    }

    fn side(&mut self, indent: &str, side: usize, text: &str) {
        self.lines.push(format!("{indent}{:<4}  {text}", SIDES[side]));
    }

    fn section(&mut self, title: Option<&str>, lines: impl Iterator<Item = String>) {
        let mut lines = lines.peekable();
        if lines.peek().is_some() {
            self.lines.extend([""].into_iter().chain(title).map(String::from).chain(lines));
        }
    }

    fn place(&self, side: usize, point: &Point) -> String {
        let lane = match (&point.task, point.thread) {
            (Some(task), _) => format!(", task {task}"),
            (None, thread @ 2..) => format!(", thread {thread}"),
            (None, _) => String::new(),
        };
        self.paths[side].place(&point.place) + &lane
    }

    /// One line of source, with its step in each run.
    fn shared(&self, [good, bad]: [&Point; 2]) -> String {
        format!("{} (steps {} and {})", self.place(1, bad), good.step, bad.step)
    }

    fn parting(&mut self, indent: &str, title: &str, parting: &Parting) {
        match &parting.at {
            _ if parting.is_edit => {
                self.say(&format!("{indent}{title} where the source differs:"));
            }
            [Some(good), Some(bad)] => {
                self.say(&format!("{indent}{title} at {}:", self.shared([good, bad])));
                self.lines.extend(source(bad).map(|text| format!("{indent}    {text}")));
            }
            _ => self.say(&format!("{indent}{title} outside all recorded calls:")),
        }
        for (side, next) in parting.next.iter().enumerate() {
            self.side(&format!("{indent}  "), side, &self.next(side, next));
        }
    }

    fn next(&self, side: usize, next: &Next) -> String {
        let Some(at) = &next.at else { return "takes no more steps".into() };
        let value = next.value.as_ref().map_or("", |value| &value.text);
        let line = self.paths[side].line(&at.place.file, at.place.line);
        match next.does {
            Does::Line if next.is_changed => {
                format!("goes on to {line} (only in its source){}", quoted(at))
            }
            Does::Line => format!("goes on to {line}{}", quoted(at)),
            Does::Call => format!("calls {} ({line})", at.place.function),
            Does::Return => format!("returns {value}"),
            Does::Yield => format!("yields {value}"),
            Does::Raise => format!("raises {value}"),
            Does::Unwind | Does::End => "is left by an exception".into(),
        }
    }

    fn outcome(&mut self, outcome: &Outcome) {
        let path = match self.diff.other_partings {
            0 if !self.diff.clues.iter().any(|it| matches!(it.finding, Finding::Parting(_))) => {
                "take the same path"
            }
            _ => "end on the same path",
        };
        let what = match outcome.kind {
            OutcomeKind::Exception => "end with different exceptions".into(),
            OutcomeKind::Result => "return different results".into(),
            OutcomeKind::Output { stream: Stream::Stdout, line } => {
                format!("line {line} of stdout differs")
            }
            OutcomeKind::Output { line, .. } => format!("line {line} of stderr differs"),
        };
        self.say(&format!("The runs {path}, but {what}:"));
        let values =
            outcome.values.each_ref().map(|value| Some(value.as_deref().unwrap_or("nothing more")));
        self.values("  ", outcome.at.each_ref().map(Option::as_ref), values, &mut None);
    }

    /// Both values, under their place if they share one. `shown` is the place that was named last.
    fn values(
        &mut self,
        indent: &str,
        points: [Option<&Point>; 2],
        values: [Option<&str>; 2],
        shown: &mut Option<String>,
    ) {
        let shared = match points {
            [Some(good), Some(bad)]
                if source(good) == source(bad)
                    && good.task == bad.task
                    && good.thread == bad.thread =>
            {
                Some(self.shared([good, bad]) + &quoted(bad))
            }
            _ => None,
        };
        if std::mem::replace(shown, shared.clone()) != shared {
            self.lines.extend(shared.iter().map(|place| format!("{indent}{place}")));
        }
        for side in 0..2 {
            let value = (values != [None; 2]).then(|| values[side].unwrap_or("(no value)").into());
            let own = points[side].filter(|_| shared.is_none());
            let place =
                own.map(|it| format!("{} (step {}){}", self.place(side, it), it.step, quoted(it)));
            let mut lines = value.into_iter().chain(place);
            if let Some(line) = lines.next() {
                self.side(indent, side, &line);
            }
            self.lines.extend(lines.map(|line| format!("{indent}      {line}")));
        }
    }

    fn clues(&mut self) {
        let clues = &self.diff.clues;
        let earliest = Vec::from_iter(clues.iter().filter(|clue| clue.is_earliest));
        let (guessed, known): (Vec<&Clue>, _) = earliest.iter().partition(|it| it.guess.is_some());
        for (group, whereabouts) in
            [(known, "behind that"), (guessed, "on a trail that is a guess")]
        {
            let plural = if group.len() > 1 { "s" } else { "" };
            if !group.is_empty() {
                self.lines
                    .extend(["".into(), format!("The earliest difference{plural} {whereabouts}:")]);
            }
            for clue in group {
                self.clue("  ", clue, None, &mut None);
                self.lines.extend(clue.guess.iter().map(|why| format!("      (a guess: {why})")));
            }
        }
        if clues.len() > earliest.len() {
            self.lines.extend(["", "The trail, latest first:"].map(String::from));
            let (mut shown, mut above) = (None, None);
            for clue in clues {
                self.clue(&"  ".repeat(clue.depth + 1), clue, above.replace(clue), &mut shown);
            }
        }
    }

    /// Values and a note that are those of the clue `above` are not repeated.
    fn clue(
        &mut self,
        indent: &str,
        clue: &Clue,
        above: Option<&Clue>,
        shown: &mut Option<String>,
    ) {
        let inner = format!("{indent}    ");
        let above = above.filter(|it| it.depth == clue.depth && !it.is_earliest);
        match &clue.finding {
            Finding::Parting(parting) => self.parting(indent, "the runs part", parting),
            Finding::Value { differs, origins } => {
                let mut values = origins.each_ref().map(|origin| origin.value.as_deref());
                let names = origins.each_ref().map(|it| clipped(&it.expression));
                let ways = origins.each_ref().map(|it| match &it.explanation {
                    Explanation::ComputedFrom => "computed".into(),
                    Explanation::TakenFrom => "taken by the loop".into(),
                    other => other.to_string(),
                });
                let doubt = match (differs, values) {
                    (true, _) => "",
                    (false, [None, None]) => "; its value is not in the traces",
                    (false, _) => "; it may or may not differ",
                };
                let either = |[good, bad]: [&str; 2]| match good == bad {
                    true => bad.into(),
                    false => format!("{good} (good), {bad} (bad)"),
                };
                let name: String = either(names.each_ref().map(String::as_str));
                self.say(&format!(
                    "{indent}{name}: {}{doubt}",
                    either(ways.each_ref().map(String::as_str))
                ));
                if let Some(Finding::Value { origins: earlier, .. }) = above.map(|it| &it.finding)
                    && earlier.each_ref().map(|origin| origin.value.as_deref()) == values
                {
                    values = [None; 2];
                }
                self.values(
                    &inner,
                    origins.each_ref().map(|origin| Some(&origin.at)),
                    values,
                    shown,
                );
            }
        }
        let note = clue.note.as_ref().filter(|_| above.is_none_or(|it| it.note != clue.note));
        self.lines.extend(note.map(|note| format!("{inner}({note})")));
    }

    fn asides(&mut self) {
        let diff = self.diff;
        let lines = diff.asides.iter().map(|aside| {
            let Parting { at, next, .. } = &aside.parting;
            let (side, point) = match (&at[1], next.iter().rposition(|it| it.is_changed)) {
                (_, Some(side)) => (side, next[side].at.as_ref()),
                (Some(point), None) => (1, Some(point)),
                (None, None) => (1, next[1].at.as_ref().or(next[0].at.as_ref())),
            };
            let times =
                if aside.times > 1 { format!(", {} times", aside.times) } else { "".into() };
            let lasting = if aside.rejoins { "" } else { ", until one ends" };
            let line = |it: &Point| {
                format!(
                    "  {} ({} step {}{times}{lasting}){}",
                    self.place(side, it),
                    SIDES[side],
                    it.step,
                    quoted(it)
                )
            };
            point.map(line).unwrap_or_default()
        });
        let more = diff.other_partings.saturating_sub(diff.asides.iter().map(|it| it.times).sum());
        let lines = Vec::from_iter(lines.chain((more > 0).then(|| format!("  and {more} more"))));
        self.section(Some("The paths also differ for a while at:"), lines.into_iter());
    }
}

fn clipped(text: &str) -> String {
    let end = text.char_indices().nth(CODE_WIDTH).map(|(at, _)| at);
    end.map_or_else(|| text.into(), |end| format!("{}...", &text[..end]))
}

fn source(point: &Point) -> Option<String> {
    point.place.source.as_deref().map(|text| clipped(&spaced(text.trim())))
}

fn quoted(point: &Point) -> String {
    source(point).map(|text| format!(": {text}")).unwrap_or_default()
}
