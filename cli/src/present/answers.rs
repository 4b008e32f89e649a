//! Answers about the whole run, and what a stop has to add, as text.

use ttd_replayer::analysis::queries::{
    Called, Fate, Found, History, Logged, Outcome, Page, Printed, Raised,
};
use ttd_replayer::motion::breakpoints::StopDetail;
use ttd_replayer::motion::writes::watch::{ValueChange, Watched};
use ttd_replayer::render::{Shown, annotation};
use ttd_replayer::state::PlacedStep;

use super::{Paths, gaps, spaced};

/// Deeper calls are indented no further.
const MAX_INDENT: usize = 20;

impl Paths {
    pub fn history(&self, History { expression, page, .. }: &History) -> Vec<String> {
        self.page(page, "Changes", "It has no value in these steps.", |change| {
            let new = match &change.new {
                Some(new) => format!("{expression} = {}", new.text),
                None => format!("{expression} has no value"),
            };
            let inside = change.inside.as_ref().map_or_default(|it| format!("  ({it})"));
            format!("{new}{inside}{}", doubt(change).map_or_default(|it| format!("  <{it}>")))
        })
    }

    pub fn log(&self, page: &Page<Logged>) -> Vec<String> {
        self.page(page, "Rows", "That line did not run.", |logged| match logged {
            Logged::Text { text, marks } => format!("{text}{}", annotation(*marks)),
            Logged::Failed { error } => format!("<error: {error}>"),
        })
    }

    pub fn found(&self, page: &Page<Found>) -> Vec<String> {
        self.page(page, "Matches", "No recorded value or output has that.", |it| {
            format!("{} {}", it.holder, it.text)
        })
    }

    pub fn output(&self, page: &Page<Printed>) -> Vec<String> {
        self.page(page, "Lines", "No output.", |Printed { stream, text, after }| {
            let stream = if *stream == ttd_format::Stream::Stderr { "(stderr) " } else { "" };
            let date = after.map_or_default(|step| format!("  <printed after step {step}>"));
            format!("{stream}{}{date}", spaced(text))
        })
    }

    pub fn calls(&self, page: &Page<Called>) -> Vec<String> {
        let outermost = page.rows.iter().map(|row| row.what.depth).min().unwrap_or(0);
        let mut functions = page.rows.iter().map(|row| &row.at.place.function);
        self.page(page, "Calls", "No calls.", |Called { depth, arguments, outcome }| {
            let arguments = arguments.iter().map(|it| format!("{}={}", it.name, it.value.text));
            let outcome = match outcome {
                Outcome::Returned { value, .. } => format!("-> {}", value.text),
                Outcome::Raised { value: Some(value), .. } => format!("raises {}", value.text),
                Outcome::Raised { value: None, .. } => "is left by an exception".into(),
                Outcome::Unfinished => "does not finish".into(),
            };
            format!(
                "{}{}({}) {outcome}",
                "  ".repeat(MAX_INDENT.min(depth - outermost)),
                functions.next().map_or("", String::as_str),
                Vec::from_iter(arguments).join(", ")
            )
        })
    }

    pub fn exceptions(&self, page: &Page<Raised>) -> Vec<String> {
        self.page(page, "Exceptions", "No exceptions.", |Raised { exception, fate }| {
            let fate = match fate {
                Fate::Caught { handler, partly: false } => {
                    format!("caught at {}", self.moment(handler))
                }
                Fate::Caught { handler, partly: true } => {
                    format!("partly caught at {}; the rest went on", self.moment(handler))
                }
                Fate::Replaced { handler } => {
                    format!("replaced by another raised from {}", self.moment(handler))
                }
                Fate::Escaped { last } => format!("left recorded code from {}", self.moment(last)),
                Fate::Uncaught => "not caught".into(),
                Fate::Unknown => "still raised when the recording ends".into(),
            };
            format!("{}, {fate}", exception.text)
        })
    }

    pub fn detail(&self, detail: &StopDetail) -> Vec<String> {
        let Watched { expression, change, by } = match detail {
            StopDetail::ConditionFailed(error) => {
                return vec![format!("Its condition failed: {error}")];
            }
            StopDetail::ConditionUncertain => {
                return vec!["Its condition rests on an uncertain value.".into()];
            }
            StopDetail::Watched(watched) => &**watched,
        };
        let value =
            |it: &Option<Shown>| it.as_ref().map_or("no value".into(), |it| it.text.clone());
        let source = by.place.source.as_ref().map(|text| format!(": {}", spaced(text.trim())));
        let who = if change.uncertain_since.is_some() { "noticed after" } else { "changed by" };
        let lines = [
            Some(format!("{expression} {who} {}{}", self.moment(by), source.unwrap_or_default())),
            Some(format!("  old: {}", value(&change.old))),
            Some(format!("  new: {}", value(&change.new))),
            change.inside.as_ref().map(|inside| format!("  ({inside})")),
            doubt(change).map(|doubt| format!("  <{doubt}>")),
        ];
        lines.into_iter().flatten().collect()
    }

    fn moment(&self, PlacedStep { step, place }: &PlacedStep) -> String {
        format!("{} (step {step})", self.place(place))
    }

    fn page<T>(
        &self,
        page: &Page<T>,
        sought: &str,
        none: &str,
        mut show: impl FnMut(&T) -> String,
    ) -> Vec<String> {
        let steps = page.rows.iter().map(|row| row.at.step.to_string().len()).max();
        let Some(digits) = steps else {
            return [none.into()].into_iter().chain(gaps(&page.gaps, sought)).collect();
        };
        let places = page.rows.iter().map(|row| self.line(&row.at.place.file, row.at.place.line));
        let places = Vec::from_iter(places);
        let width = places.iter().map(|place| place.chars().count()).max().unwrap_or(0);
        let mut lines = Vec::from_iter(page.rows.iter().zip(places).map(|(row, place)| {
            let line =
                format!("step {:<digits$}  {place:<width$}  {}", row.at.step, show(&row.what));
            line.trim_end().into()
        }));
        if page.more > 0 {
            let about = if page.roughly { "About " } else { "" };
            lines.push(format!(
                "{about}{} more: `more` goes on, `more STEP` starts at a step.",
                page.more
            ));
        }
        lines.extend(gaps(&page.gaps, sought));
        lines
    }
}

fn doubt(change: &ValueChange) -> Option<String> {
    change
        .uncertain_since
        .map(|step| format!("changed by unrecorded code; uncertain from step {step}"))
}
