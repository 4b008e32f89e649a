//! Where a value came from.
//!
//! The trace says when a place changed, and the source says what the line that changed it read.
//! Each link is held against the recorded values, and the chain ends where they do not bear it out.

mod calls;
mod changes;
mod equal_stores;
mod expressions;
pub(crate) mod leads;
mod link;
mod loops;
pub(crate) mod moment;
mod places;
mod read_time;
mod recompute;
pub(crate) mod sought;
mod store_sites;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use ttd_format::meta::Code;
use ttd_format::{FrameId, ObjectId, Step};

use crate::error::{Result, refuse};
use crate::eval::Expression;
use crate::render::Shown;
use crate::search::Progress;
use crate::state::{Frame, SourcePlace, State, ValuePlace};
use crate::store::Timeline;
use crate::syntax::statements::Source;
pub use link::{Explanation, How, Link};
use moment::{FrameSteps, Moment};
use sought::Sought;

/// Past this many links, nothing more is followed.
const MAX_LINKS: usize = 24;
/// The characters given to a link's value.
const VALUE_WIDTH: usize = 60;

/// Explains an expression's value in `frame`, whose objects are as they are at `now`.
pub fn why(text: &str, frame: &Frame<'_>, now: &State, progress: &Progress) -> Result<Vec<Link>> {
    let value = Expression::parse(text)?.evaluate(frame)?.recorded().cloned();
    let source = Rc::new(Source::parse(&format!("({text}\n)")));
    let Some(node) = source.statements.first().and_then(|it| it.roots.first()).cloned() else {
        refuse!(Invalid, "`why` needs an expression");
    };
    let mut end = frame.state().fork();
    end.present = (end.step() != now.step()).then(|| now.fork().into());
    let steps = FrameSteps { frame: frame.id, progress };
    let moment = Moment { steps, source, lines: None, end: end.into() };
    let mut chain = Chain::new(progress);
    chain.expression(&moment, &node, &Sought { value, limit: MAX_LINKS, ..Sought::default() })?;
    for link in &mut chain.links {
        link.explanation.extend(link.doubt.iter().map(|doubt| format!("; {doubt}")));
    }
    Ok(chain.links)
}

pub(crate) struct Chain<'a> {
    progress: &'a Progress,
    links: Vec<Link>,
    sources: FxHashMap<Option<[u8; 32]>, Rc<Source>>,
    /// The writes that have been explained, each with its link's number.
    writes: Vec<(ValuePlace, Step, usize)>,
    /// The objects whose last change has been looked for.
    contents: Vec<ObjectId>,
    /// What the next link is to say that it cannot rule out.
    next_doubt: Option<String>,
    /// Set while a value is followed by one move only.
    hop: Option<leads::Hop<'a>>,
}

impl<'a> Chain<'a> {
    pub fn new(progress: &'a Progress) -> Self {
        let (links, sources, writes, contents) = Default::default();
        Self { progress, links, sources, writes, contents, next_doubt: None, hop: None }
    }

    pub fn steps(&self, frame: FrameId) -> FrameSteps<'a> {
        FrameSteps { frame, progress: self.progress }
    }

    fn source_of(&mut self, timeline: &Timeline, code: &Code) -> Result<Rc<Source>> {
        let text = timeline.source(code)?.unwrap_or_default();
        let source = self.sources.entry(code.source);
        Ok(Rc::clone(source.or_insert_with(|| Source::parse(text).into())))
    }

    /// The statement that a frame is in at `end`.
    pub fn moment(&mut self, frame: FrameId, end: Rc<State>) -> Result<Moment<'a>> {
        let steps = self.steps(frame);
        let frame = steps.frame_in(&end)?;
        let source = self.source_of(frame.timeline(), frame.code)?;
        let line = frame.line().unwrap_or(0);
        let lines = source.statements_on(line).fold(line..=line, |all, it| {
            *all.start().min(it.lines.start())..=*all.end().max(it.lines.end())
        });
        Ok(Moment { steps, source, lines: Some(lines), end })
    }

    /// Adds a link, whose value reads as it does in `seen`.
    fn link(
        &mut self,
        (moment, seen): (&Moment<'a>, &State),
        label: &str,
        sought: &Sought,
        how: How,
        explanation: impl Into<Explanation>,
    ) -> Result<()> {
        let (state, explanation) = (moment.own_step()?, explanation.into());
        let mut expression = label.to_owned();
        for part in &sought.path {
            expression += &part.spelled(seen)?;
        }
        let show = |value| Shown::new(seen, value, VALUE_WIDTH, usize::MAX);
        self.links.push(Link {
            number: self.links.len() + 1,
            step: state.step(),
            depth: sought.depth,
            place: SourcePlace::of(&moment.steps.frame_in(&state)?)?,
            expression,
            value: sought.value.as_ref().map(show).transpose()?,
            how,
            explanation: explanation.to_string(),
            doubt: self.next_doubt.take(),
        });
        if let (Some(hop), Some(link)) = (&mut self.hop, self.links.last()) {
            let held =
                sought.value.clone().map(|value| (value, changes::heap_state(seen).fork().into()));
            let (link, moment, label) = (link.clone(), moment.clone(), label.into());
            hop.facts.push(leads::Fact {
                link,
                explanation,
                moment,
                held,
                label,
                sought: sought.clone(),
            });
        }
        Ok(())
    }

    /// Of several for one link, the first stands.
    fn doubt(&mut self, words: impl Into<String>) {
        self.next_doubt.get_or_insert_with(|| words.into());
    }

    /// Marks the value of the link at `index`, if there is one, as maybe not what its line read.
    fn mark_uncertain(&mut self, index: usize) {
        if let Some(value) = self.links.get_mut(index).and_then(|it| it.value.as_mut()) {
            value.doubt();
        }
        if let Some(fact) = self.hop.as_mut().and_then(|hop| hop.facts.get_mut(index)) {
            fact.held = None;
        }
    }

    /// Whether the next link is the last that the branch has room for.
    fn is_full(&self, sought: &Sought) -> bool {
        self.links.len() + 1 >= sought.limit
    }
}
