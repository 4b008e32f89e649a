//! Which handler of a frame an exception ends in.
//!
//! No step says that a clause matched, or that an exception went on from a `finally`, a `with` or a
//! bare `raise`. So the bytecode is walked from each of the frame's steps to the next.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;
use ttd_format::Step;
use ttd_format::bytecode::handlers::{self, Entry};
use ttd_format::meta::Code;

use crate::error::{Error, Result};
use crate::search::{Direction, Goal, Progress, Wanted, find};
use crate::state::State;
use crate::store::instruction::{self, Instruction};
use crate::store::{Event, Timeline};

/// Bounds on one walk between two steps, which real code stays far below.
const MAX_VISITS: usize = 100_000;
const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Verdict {
    /// By the clause, the `with` or the `finally` that starts at this step.
    Caught(Step),
    /// This `except*` clause took part of a group, and the rest was raised again.
    PartlyCaught(Step),
    /// The `finally` or `with` that starts here raised another.
    Replaced(Step),
    /// It left the frame. A group that passes `except*` clauses does so as a copy.
    Left { is_copy: bool },
    /// The frame's steps end first.
    Pending,
    /// The steps do not fit the bytecode.
    Untraceable,
}

pub(super) struct Handlers<'a> {
    code: &'a Code,
    instructions: Vec<Instruction>,
    table: Vec<Entry>,
    has_bare_raise: bool,
}

/// A point in the frame's code, with what has become of the exception there. In `held` and
/// `thrown`, true stands for that exception and false for any other.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Course {
    /// The next instruction; `None` once an exception has left the frame.
    next: Option<usize>,
    /// The exceptions being handled, innermost last.
    held: Vec<bool>,
    /// The one that is on its way to a handler.
    thrown: Option<bool>,
    /// The first line of the clause that it has reached.
    clause: Option<Step>,
    /// That clause is an `except` that takes it.
    is_matched: bool,
    /// The next conditional jump passes over an `except` or an `except*` clause.
    test: Option<Test>,
    /// The first `except*` clause that matched.
    part: Option<Step>,
    /// The body of such a clause raised something else.
    has_other_part: bool,
    is_copy: bool,
    verdict: Option<Verdict>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Test {
    Class,
    Group,
}

impl<'a> Handlers<'a> {
    /// `None` if the trace has no bytecode that can be read.
    pub fn of(timeline: &Timeline, code: &'a Code) -> Result<Option<Self>> {
        let instructions = match instruction::decode(timeline, code) {
            Err(error) if error.is_about_question() => return Ok(None),
            decoded => decoded?,
        };
        let table = handlers::decode(&code.exception_table)
            .ok_or(Error::Malformed("an exception table is cut short"))?;
        let has_bare_raise = instructions.iter().any(is_bare_raise);
        Ok(Some(Self { code, instructions, table, has_bare_raise }))
    }

    /// Follows the exception that `state` raises, and leaves `state` at the step that settles it.
    pub fn follow(&self, state: &mut State, progress: &Progress) -> Result<Verdict> {
        let Some(raise) = self.position(state)? else { return Ok(Verdict::Untraceable) };
        let (goal, mut course) =
            (Goal::Frame(state.frame_id(), Wanted::Running), Course::default());
        self.throw(&mut course, raise, true);
        loop {
            let (here, line) = (state.step(), state.top()?.line());
            let is_at_handler = state.event() == Event::Raise;
            let caught = course.clause.filter(|_| course.is_matched).map(Verdict::Caught);
            if let Some(caught) = caught.filter(|_| !self.has_bare_raise) {
                return Ok(caught);
            }
            let Some(step) = find(state, Direction::Forward, &goal, progress)? else {
                return Ok(caught.or(course.part.map(Verdict::Caught)).unwrap_or(Verdict::Pending));
            };
            state.seek(step)?;
            let (event, at) = (state.event(), self.position(state)?);
            let target = at.filter(|_| event != Event::Unwind);
            let may_stay = is_at_handler || event != Event::Line;
            let Some(arrived) = self.walk(course, target, may_stay, here, line) else {
                // A tracer is told of the `StopIteration` that ends a loop, which has no handler.
                let ends_loop = matches!(self.name(raise), "FOR_ITER" | "SEND");
                return Ok(if ends_loop { Verdict::Caught(here) } else { Verdict::Untraceable });
            };
            course = arrived;
            match (course.verdict, event, at) {
                (Some(verdict), ..) => return Ok(verdict),
                (_, Event::Unwind, _) => return Ok(Verdict::Left { is_copy: course.is_copy }),
                (_, Event::Raise, Some(at)) => self.throw(&mut course, at, false),
                _ => _ = course.clause.get_or_insert(step),
            }
        }
    }

    /// The instruction of a step. What is thrown into a generator is raised at its `yield`.
    fn position(&self, state: &State) -> Result<Option<usize>> {
        Ok(self.index(state.top()?.at).map(|index| {
            let is_thrown_in = state.event() == Event::Raise && self.name(index) == "RESUME";
            let before = index.checked_sub(1).filter(|&it| self.name(it) == "YIELD_VALUE");
            before.filter(|_| is_thrown_in).unwrap_or(index)
        }))
    }

    /// The way to an instruction, or out of the frame, that runs least code of other lines.
    fn walk(
        &self,
        from: Course,
        target: Option<usize>,
        may_stay: bool,
        step: Step,
        line: Option<u32>,
    ) -> Option<Course> {
        let (mut queue, mut seen) = (VecDeque::from([from]), FxHashSet::default());
        let mut may_end = may_stay;
        while let Some(course) = queue.pop_front().filter(|_| seen.len() < MAX_VISITS) {
            if course.next == target && (may_end || target.is_none()) {
                return Some(course);
            }
            may_end = true;
            if course.held.len() > MAX_NESTING || !seen.insert(course.clone()) {
                continue;
            }
            for next in self.run(course, step) {
                let at = next.next.and_then(|index| self.instructions.get(index));
                let own = at.and_then(|it| self.code.position(it.at as u32).line);
                if next.next == target || own.is_none() || own == line {
                    queue.push_front(next);
                } else {
                    queue.push_back(next);
                }
            }
        }
        None
    }

    /// All that may follow from the next instruction, short of a raise that would be a step.
    fn run(&self, mut course: Course, step: Step) -> Vec<Course> {
        let Some(index) = course.next else { return Vec::new() };
        let Some(instruction) = self.instructions.get(index) else { return Vec::new() };
        let (name, is_ours) = (instruction.row.name, course.held.last() == Some(&true));
        let mut others = Vec::new();
        // An `await` or an `async for` may end by an exception that is no step.
        if let Some(handler) = self.handler(index)
            && course.thrown.is_none()
            && matches!(self.name(handler), "END_ASYNC_FOR" | "CLEANUP_THROW")
        {
            others.push(Course { next: Some(handler), ..course.clone() });
        }
        course.next = Some(index + 1);
        match (name, course.thrown) {
            ("RERAISE", None) => self.throw(&mut course, index, is_ours),
            _ if is_bare_raise(instruction) => self.throw(&mut course, index, is_ours),
            ("RERAISE" | "END_ASYNC_FOR" | "CLEANUP_THROW", Some(thrown)) => {
                self.throw(&mut course, index, thrown);
            }
            ("RAISE_VARARGS" | "RETURN_VALUE" | "RETURN_CONST", _) => return others,
            ("PUSH_EXC_INFO", thrown) => {
                course.held.push(thrown == Some(true));
                course.thrown = None;
                if thrown == Some(true) {
                    course.is_matched = self.is_bare_except(index + 1);
                }
            }
            ("POP_EXCEPT", _) => self.finish(&mut course, index, step),
            ("CHECK_EXC_MATCH", _) if is_ours => course.test = Some(Test::Class),
            ("CHECK_EG_MATCH", _) if is_ours => course.test = Some(Test::Group),
            // What the body of an `except*` raises is kept until the last clause has run.
            ("LIST_APPEND", Some(thrown)) => {
                course.thrown = None;
                course.has_other_part |= is_ours && !thrown;
                course.part.take_if(|_| thrown);
            }
            ("END_ASYNC_FOR", _) => {}
            _ => {
                if let Some(target) = instruction.target {
                    let next = self.index(target as u32);
                    let Some(target) = next else { return others };
                    let mut jumped = Course { next, test: None, ..course.clone() };
                    match course.test.take() {
                        Some(Test::Class) => {
                            course.is_matched = true;
                            jumped.is_matched = self.is_bare_except(target);
                            jumped.clause = None;
                        }
                        Some(Test::Group) => _ = course.part.get_or_insert(step),
                        None => {}
                    }
                    others.push(jumped);
                    if name.starts_with("JUMP_FORWARD") || name.starts_with("JUMP_BACKWARD") {
                        return others;
                    }
                }
            }
        }
        others.push(course);
        others
    }

    /// The end of a handler.
    fn finish(&self, course: &mut Course, index: usize, step: Step) {
        let was_ours = course.held.pop() == Some(true);
        if !was_ours || course.held.contains(&true) || course.thrown == Some(true) {
            return;
        }
        // Only `except*` raises again what it has stopped handling.
        let has_rest = course.thrown.is_none()
            && index.checked_sub(1).is_some_and(|before| self.name(before) == "SWAP")
            && self.name(index + 1) == "RERAISE";
        let clause = course.part.or(course.clause).unwrap_or(step);
        let verdict = match course.part {
            None if has_rest => return (course.thrown, course.is_copy) = (Some(true), true),
            Some(_) if has_rest && !course.has_other_part => Verdict::PartlyCaught(clause),
            None if course.thrown.is_some() && !course.is_matched => Verdict::Replaced(clause),
            _ => Verdict::Caught(clause),
        };
        course.verdict.get_or_insert(verdict);
    }

    fn throw(&self, course: &mut Course, from: usize, is_ours: bool) {
        (course.next, course.thrown, course.test) = (self.handler(from), Some(is_ours), None);
        if is_ours {
            (course.clause, course.is_matched) = (None, false);
        }
    }

    fn handler(&self, index: usize) -> Option<usize> {
        let at = self.instructions.get(index)?.at;
        let (_, handler) = self.table.iter().find(|(range, _)| range.contains(&at))?;
        self.index(handler.target as u32)
    }

    /// A bare `except` starts by dropping the exception.
    fn is_bare_except(&self, index: usize) -> bool {
        let mut names = (index..).map(|index| self.name(index));
        names.find(|name| !matches!(*name, "NOP" | "NOT_TAKEN")) == Some("POP_TOP")
    }

    fn name(&self, index: usize) -> &'static str {
        self.instructions.get(index).map_or("", |it| it.row.name)
    }

    fn index(&self, unit: u32) -> Option<usize> {
        let after = self.instructions.partition_point(|it| it.at <= unit as usize);
        after.checked_sub(1).filter(|&index| self.instructions[index].covers(unit))
    }
}

fn is_bare_raise(instruction: &Instruction) -> bool {
    instruction.row.name == "RAISE_VARARGS" && instruction.argument == Some(0)
}
