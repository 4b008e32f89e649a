//! Scopes, and pages of what they and their values hold.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use ttd_replayer::panes::inspect::{Inspected, InspectedScope};
use ttd_replayer::panes::names::other_variables;
use ttd_replayer::render::BRIEF;
use ttd_replayer::text::inert;

use super::adapter::Answer;
use super::debugger::Debugger;
use super::protocol::{Filter, Scope, Variable, Variables};
use super::stacks::FrameAt;

/// Something that has children.
#[derive(Clone)]
pub struct Branch {
    frame: FrameAt,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Locals,
    Globals,
    Value(Inspected),
}

/// A branch's children, with a last row that says what the trace lacks.
struct VariablePage {
    frame: FrameAt,
    nodes: Vec<Inspected>,
    omission: Option<String>,
}

impl Debugger {
    pub fn scopes(&mut self, handle: u64) -> Result<Answer> {
        let mut scopes = Vec::new();
        if let Some(frame) = *self.frames.get(handle)? {
            self.select(frame)?;
            let mut add = |name, presentation_hint, content| {
                let variables_reference = self.branches.add(Branch { frame, content });
                scopes.push(Scope {
                    name,
                    presentation_hint,
                    variables_reference,
                    expensive: false,
                });
            };
            add("Locals", Some("locals"), Content::Locals);
            if self.session.frame()?.code.qualname != "<module>" {
                add("Globals", None, Content::Globals);
            }
        }
        Ok(Answer::of("scopes", scopes))
    }

    pub fn variables(&mut self, arguments: &Variables) -> Result<Answer> {
        let start = arguments.start.unwrap_or(0);
        let count = arguments.count.filter(|&count| count > 0).unwrap_or(usize::MAX);
        let wanted = start..start.saturating_add(count);
        let page = self.page(arguments.variables_reference, arguments.filter, wanted)?;
        let mut variables = Vec::new();
        for node in page.nodes {
            ensure!(
                !self.session.progress().cancelled.load(Relaxed),
                ttd_replayer::Error::Interrupted
            );
            variables.push(self.variable(page.frame, node, BRIEF)?);
        }
        let note = |value| Variable { name: "...".into(), value, ..Variable::default() };
        variables.extend(page.omission.map(note));
        Ok(Answer::of("variables", variables))
    }

    /// Selects the branch's frame, and gives the expression there of the child that has this name.
    pub fn child_expression(&mut self, handle: u64, name: &str) -> Result<Option<String>> {
        let page = self.page(handle, None, 0..usize::MAX)?;
        let mut named = page.nodes.into_iter().filter(|node| inert(&node.name) == name);
        // Long keys are cut, so two may read alike.
        Ok(named.next().filter(|_| named.next().is_none()).and_then(|node| node.expression))
    }

    fn page(
        &mut self,
        handle: u64,
        filter: Option<Filter>,
        wanted: Range<usize>,
    ) -> Result<VariablePage> {
        let Branch { frame, content } = self.branches.get(handle)?.clone();
        self.select(frame)?;
        // Those wanted among the children that the filter passes, and whether they go past them.
        let pick = |indexed: usize, all: usize| {
            let (first, end) = match filter {
                Some(Filter::Indexed) => (0, indexed),
                Some(Filter::Named) => (indexed, all),
                None => (0, all),
            };
            let at = |index: usize| first.saturating_add(index).min(end);
            let has_note = filter != Some(Filter::Indexed) && wanted.contains(&(end - first));
            (at(wanted.start)..at(wanted.end), has_note)
        };
        let InspectedScope { mut nodes, marks } = match content {
            Content::Locals => InspectedScope::locals(&self.session.frame()?)?,
            Content::Globals => InspectedScope::globals(&self.session.frame()?)?,
            Content::Value(node) => {
                let state = self.session.viewed();
                let size = node.size(state)?;
                let (range, has_note) = pick(size.indexed, size.indexed + size.named);
                let omission = node.omission(state)?.filter(|_| has_note);
                return Ok(VariablePage { frame, nodes: node.children(state, range)?, omission });
            }
        };
        let (range, has_note) = pick(0, nodes.len());
        let omission = other_variables(marks).filter(|_| has_note);
        Ok(VariablePage { frame, nodes: nodes.drain(range).collect(), omission })
    }

    /// `frame` is the selected one.
    pub fn variable(&mut self, frame: FrameAt, node: Inspected, budget: usize) -> Result<Variable> {
        let state = self.session.viewed();
        let (shown, size) = (node.shown(state, budget)?, node.size(state)?);
        let mut variable = Variable {
            name: inert(&node.name),
            value: shown.text,
            r#type: Some(inert(&shown.type_name)),
            evaluate_name: node.expression.clone(),
            ..Variable::default()
        };
        if size.indexed + size.named > 0 {
            variable.indexed_variables = Some(size.indexed);
            variable.named_variables =
                Some(size.named + usize::from(node.omission(state)?.is_some()));
            variable.variables_reference =
                self.branches.add(Branch { frame, content: Content::Value(node) });
        }
        Ok(variable)
    }
}
