//! The clues found so far, as a tree.

use super::answer::{Clue, Finding, Origin};
use super::values::{DifferenceKind, Verdict, compare_held};
use super::{excerpt, parting};
use crate::analysis::why::How;
use crate::analysis::why::leads::{Fact, Held};
use crate::error::Result;
use crate::tools::diff::align::both;

/// The inputs of one value that are shown.
const MAX_BRANCHES: usize = 3;

const DEAD_END: &str = "the traces do not show where this came from";

pub const SET_ORDER_NOTE: &str = "a set's order depends on hashes, and so on PYTHONHASHSEED";

/// How well a difference explains another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    Unsure,
    /// The same items in another order, or but for a time or the like. Most uses never notice.
    Order,
    Certain,
}

impl Strength {
    pub fn of(verdict: &Verdict) -> Self {
        match verdict {
            Verdict::Differs(difference) if difference.is_order() => Self::Order,
            Verdict::Differs(_) => Self::Certain,
            Verdict::Same | Verdict::Unsure => Self::Unsure,
        }
    }
}

pub struct Trail {
    pub clues: Vec<Clue>,
    pub branches: Vec<Trail>,
    pub strength: Strength,
    /// It joins a trail that is shown elsewhere.
    pub is_repeat: bool,
    /// Why all that it leads to may not matter.
    pub guess: Option<String>,
}

impl Trail {
    pub fn new(clues: Vec<Clue>, own: Strength, branches: Vec<Self>) -> Self {
        let strength = branches.iter().map(|it| it.strength).fold(own, Ord::max);
        Self { clues, branches, strength, is_repeat: false, guess: None }
    }

    pub fn repeat(strength: Strength) -> Self {
        Self { is_repeat: true, ..Self::new(Vec::new(), strength, Vec::new()) }
    }

    /// `None` if the value is not known to differ, has no inputs that may, and is not one that
    /// `may_differ` for all that.
    pub fn if_informative(
        mut clues: Vec<Clue>,
        own: Strength,
        branches: Vec<Self>,
        may_differ: bool,
    ) -> Option<Self> {
        if own == Strength::Unsure && !may_differ && branches.is_empty() {
            return None;
        }
        // An expression with no value adds nothing to the inputs that explain it.
        if branches.iter().any(|it| it.strength > Strength::Unsure) {
            clues.retain(|clue| !lacks_values(clue));
        }
        let is_repeat = own == Strength::Unsure && branches.first().is_some_and(|it| it.is_repeat);
        Some(Self { is_repeat, ..Self::new(clues, own, branches) })
    }

    pub fn is_certain(&self) -> bool {
        self.strength == Strength::Certain
    }

    /// A note that the clue has already stays.
    pub fn note_first_clue(&mut self, note: String) {
        if let Some(clue) = self.clues.first_mut() {
            clue.note.get_or_insert(note);
        }
    }

    /// A reason that it has already stays.
    pub fn call_a_guess(&mut self, reason: impl Into<String>) {
        self.guess.get_or_insert_with(|| reason.into());
    }

    /// How many ends it has.
    pub fn ends(&self) -> usize {
        self.branches.iter().map(Self::ends).sum::<usize>().max(1)
    }

    /// What its first value is called in the bad run.
    fn name(&self) -> Option<&str> {
        match self.clues.first().map(|it| &it.finding) {
            Some(Finding::Value { origins, .. }) => Some(&origins[1].expression),
            _ => self.branches.first()?.name(),
        }
    }

    /// Those that explain the most. They are a guess if another may be the reason.
    pub fn strongest(mut trails: Vec<Self>) -> Vec<Self> {
        let best = trails.iter().map(|trail| trail.strength).max();
        let weaker = Vec::from_iter(trails.extract_if(.., |trail| Some(trail.strength) != best));
        let others = trails.iter().filter(|it| !it.is_repeat).skip(MAX_BRANCHES).chain(&weaker);
        if let Some(name) = others.filter_map(Self::name).next().map(str::to_owned) {
            let reason = format!("`{name}` was not followed, and may be the reason instead");
            trails.iter_mut().for_each(|trail| trail.call_a_guess(&reason));
        }
        if trails.iter().any(|trail| !trail.is_repeat) {
            trails.retain(|trail| !trail.is_repeat);
        }
        trails.truncate(MAX_BRANCHES);
        trails
    }

    pub fn any(&self, is_wanted: &impl Fn(&Clue) -> bool) -> bool {
        self.clues.iter().any(is_wanted) || self.branches.iter().any(|it| it.any(is_wanted))
    }

    /// Lists the clues, with their depths and the earliest differences marked.
    pub fn flatten(trails: Vec<Self>) -> Vec<Clue> {
        let mut clues = Vec::new();
        Self::flatten_into(trails, 0, None, &mut clues);
        clues
    }

    /// Returns whether an earliest difference is among them. `guess` is that of the way here.
    fn flatten_into(
        trails: Vec<Self>,
        depth: usize,
        guess: Option<&str>,
        out: &mut Vec<Clue>,
    ) -> bool {
        let (depth, mut is_found) = (depth + usize::from(trails.len() > 1), false);
        for trail in trails {
            let (start, mut guess) = (out.len(), guess.map(str::to_owned).or(trail.guess));
            for mut clue in trail.clues {
                guess = guess.or(clue.guess.take());
                out.push(Clue { depth, ..clue });
            }
            let end = out.len();
            if Self::flatten_into(trail.branches, depth, guess.as_deref(), out) || trail.is_repeat {
                is_found = true;
            } else if let Some(last) = out[start..end]
                .iter_mut()
                .rfind(|clue| !matches!(clue.finding, Finding::Value { differs: false, .. }))
            {
                (last.is_earliest, is_found) = (true, true);
                last.guess = guess.or(is_dead_end(last).then(|| DEAD_END.into()));
            }
        }
        is_found
    }
}

fn is_dead_end(clue: &Clue) -> bool {
    let Finding::Value { origins, .. } = &clue.finding else { return false };
    origins.iter().any(|it| matches!(it.how, How::Unknown | How::Unfollowed))
}

fn lacks_values(clue: &Clue) -> bool {
    let Finding::Value { origins, .. } = &clue.finding else { return false };
    origins.iter().all(|it| it.value.is_none())
}

pub fn clue(finding: Finding) -> Clue {
    Clue { depth: 0, is_earliest: false, guess: None, finding, note: None }
}

/// Where a value came from in each run. `None` if it is the same value.
pub fn value_clue(facts: [&Fact<'_>; 2], held: [Option<&Held>; 2]) -> Result<Option<Clue>> {
    let (mut values, mut note) = ([None, None], None);
    let verdict = compare_held(held, "")?;
    if let (Verdict::Differs(difference), [Some(ours), Some(theirs)]) = (&verdict, held) {
        values = excerpt::differing([ours, theirs], difference)?.map(Some);
        note = match difference.kind {
            DifferenceKind::SetOrder => {
                Some(format!("the same members in another order; {SET_ORDER_NOTE}"))
            }
            DifferenceKind::KeyOrder(_) => Some("the same keys in another order".into()),
            _ => None,
        };
    } else if let Verdict::Same = verdict {
        return Ok(None);
    }
    let origins = both(|side| {
        let (link, held) = (&facts[side].link, held[side]);
        let whole = || held.map(|(value, state)| state.render(value, excerpt::WIDTH)).transpose();
        let view = held.map(|(value, state)| state.view(value)).transpose()?;
        Ok(Origin {
            expression: link.expression.clone(),
            value: values[side].take().map_or_else(whole, |text| Ok(Some(text)))?,
            marks: view.map_or_default(|view| view.marks()),
            how: link.how,
            explanation: facts[side].explanation.clone(),
            at: parting::point(&facts[side].moment)?,
        })
    })?;
    let differs = matches!(verdict, Verdict::Differs(_));
    let guess = facts.iter().find_map(|fact| fact.link.doubt.clone());
    Ok(Some(Clue { note, guess, ..clue(Finding::Value { differs, origins: origins.into() }) }))
}

#[cfg(test)]
pub(super) mod tests {
    use ttd_format::{FrameId, Step};

    use super::super::answer::Point;
    use super::Strength::{Certain, Order, Unsure};
    use super::*;
    use crate::state::{Marks, SourcePlace};

    /// A clue about an assigned value that differs, after `change` to the origin on each side.
    pub fn changed(expression: &str, change: impl Fn(usize, &mut Origin)) -> Clue {
        let origins = [0, 1].map(|side| {
            let (function, file, line, source, underline) = Default::default();
            let place = SourcePlace {
                frame: FrameId(0),
                function,
                file,
                line,
                source,
                source_changed: false,
                underline,
            };
            let mut origin = Origin {
                expression: expression.into(),
                value: Some(side.to_string()),
                marks: Marks::default(),
                how: How::Assigned,
                explanation: "assigned".into(),
                at: Point { step: Step(0), thread: 1, task: None, place },
            };
            change(side, &mut origin);
            origin
        });
        clue(Finding::Value { differs: true, origins: origins.into() })
    }

    pub fn about(expression: &str) -> Clue {
        changed(expression, |_, _| {})
    }

    pub fn trail(clues: Vec<Clue>, strength: Strength) -> Trail {
        Trail::new(clues, strength, Vec::new())
    }

    fn leaf(expression: &str, strength: Strength) -> Trail {
        trail(vec![about(expression)], strength)
    }

    fn unknown(expression: &str) -> Clue {
        let mut clue = changed(expression, |_, origin| origin.value = None);
        if let Finding::Value { differs, .. } = &mut clue.finding {
            *differs = false;
        }
        clue
    }

    /// Each clue's expression, indented by its depth, with a `!` if it is an earliest difference.
    fn listed(trails: Vec<Trail>) -> Vec<String> {
        Vec::from_iter(Trail::flatten(trails).iter().map(|clue| {
            let Finding::Value { origins, .. } = &clue.finding else { panic!("{clue:?}") };
            let mark = if clue.is_earliest { "!" } else { "" };
            format!("{}{}{mark}", " ".repeat(clue.depth), origins[0].expression)
        }))
    }

    #[test]
    fn only_the_first_three_of_the_strongest_inputs_are_kept() {
        let mut trails = vec![leaf("unsure", Unsure), leaf("order", Order)];
        trails.extend(["a", "b", "c", "d"].map(|name| leaf(name, Certain)));
        assert_eq!(listed(Trail::strongest(trails)), [" a!", " b!", " c!"]);
    }

    #[test]
    fn a_guess_reaches_the_end_of_its_own_branch_only() {
        let mut guessed = Trail::new(vec![about("a")], Certain, vec![leaf("b", Certain)]);
        guessed.call_a_guess("why");
        let clues = Trail::flatten(vec![guessed, leaf("c", Certain)]);
        let guesses = Vec::from_iter(clues.iter().map(|it| it.guess.as_deref()));
        assert_eq!(guesses, [None, Some("why"), None]);
    }

    #[test]
    fn a_repeat_gives_way_to_a_new_trail_that_is_as_strong() {
        let kept = |other| Trail::strongest(vec![Trail::repeat(Certain), leaf("new", other)]);
        assert_eq!(listed(kept(Certain)), ["new!"]);
        assert_eq!(Vec::from_iter(kept(Order).iter().map(|it| it.is_repeat)), [true]);
    }

    #[test]
    fn several_inputs_are_indented_and_a_single_one_is_not() {
        let sum =
            Trail::new(vec![about("sum")], Certain, vec![leaf("a", Certain), leaf("b", Certain)]);
        let total = Trail::new(vec![about("total")], Certain, vec![sum]);
        assert_eq!(listed(vec![total]), ["total", "sum", " a!", " b!"]);
    }

    #[test]
    fn the_earliest_difference_is_one_that_is_known_and_new() {
        let read = trail(vec![unknown("read()")], Unsure);
        assert_eq!(
            listed(vec![Trail::new(vec![about("x")], Certain, vec![read])]),
            ["x!", "read()"]
        );
        let joined = Trail::new(vec![about("x")], Certain, vec![Trail::repeat(Certain)]);
        assert_eq!(listed(vec![joined]), ["x"]);
    }

    #[test]
    fn an_unknown_value_is_shown_only_if_nothing_better_explains_it() {
        let shown = |branches, may_differ| {
            let trail = Trail::if_informative(vec![unknown("f(a)")], Unsure, branches, may_differ);
            listed(Vec::from_iter(trail))
        };
        assert_eq!(shown(Vec::new(), false), [""; 0]);
        assert_eq!(shown(Vec::new(), true), ["f(a)"]);
        assert_eq!(shown(vec![leaf("a", Certain)], true), ["a!"]);
    }
}
