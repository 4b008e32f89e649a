//! The clues found so far, as a tree.

use super::answer::{Clue, Finding, Origin};
use super::values::{Nature, Verdict, compare};
use super::{both, excerpt, parting};
use crate::analysis::why::leads::{Fact, Held};
use crate::error::Result;
use crate::state::Marks;

/// The inputs of one value that are shown.
const MAX_BRANCHES: usize = 3;

pub const HASHES: &str = "a set's order depends on hashes, and so on PYTHONHASHSEED";

/// How well a difference explains another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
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
}

impl Trail {
    pub fn new(clues: Vec<Clue>, own: Strength, branches: Vec<Self>) -> Self {
        let strength = branches.iter().map(|it| it.strength).fold(own, Ord::max);
        Self { clues, branches, strength, is_repeat: false }
    }

    /// Those that explain the most.
    pub fn strongest(mut trails: Vec<Self>) -> Vec<Self> {
        let best = trails.iter().map(|trail| trail.strength).max();
        trails.retain(|trail| Some(trail.strength) == best);
        if trails.iter().any(|trail| !trail.is_repeat) {
            trails.retain(|trail| !trail.is_repeat);
        }
        trails.truncate(MAX_BRANCHES);
        trails
    }

    pub fn any(&self, is_wanted: &impl Fn(&Clue) -> bool) -> bool {
        self.clues.iter().any(is_wanted) || self.branches.iter().any(|it| it.any(is_wanted))
    }

    /// Lists the clues. Returns whether the earliest difference is among them.
    pub fn flatten(trails: Vec<Self>, depth: usize, out: &mut Vec<Clue>) -> bool {
        let (depth, mut is_found) = (depth + usize::from(trails.len() > 1), false);
        for trail in trails {
            let start = out.len();
            out.extend(trail.clues.into_iter().map(|clue| Clue { depth, ..clue }));
            let end = out.len();
            if Self::flatten(trail.branches, depth, out) || trail.is_repeat {
                is_found = true;
            } else if let Some(last) = out[start..end]
                .iter_mut()
                .rfind(|clue| !matches!(clue.finding, Finding::Value { differs: false, .. }))
            {
                (last.is_earliest, is_found) = (true, true);
            }
        }
        is_found
    }
}

pub fn verdict(held: [Option<&Held>; 2]) -> Result<Verdict> {
    verdict_for("", held)
}

/// See [`compare`] for `reader`.
pub fn verdict_for(reader: &str, held: [Option<&Held>; 2]) -> Result<Verdict> {
    let [Some(ours), Some(theirs)] = held else { return Ok(Verdict::Unsure) };
    compare([&ours.0, &theirs.0], [&ours.1, &theirs.1], reader)
}

pub fn clue(finding: Finding) -> Clue {
    Clue { depth: 0, is_earliest: false, finding, note: None }
}

/// Where a value came from in each run. `None` if it is the same value.
pub fn value_clue(facts: [&Fact<'_>; 2], held: [Option<&Held>; 2]) -> Result<Option<Clue>> {
    let (mut values, mut note) = ([None, None], None);
    let verdict = verdict(held)?;
    if let (Verdict::Differs(difference), [Some(ours), Some(theirs)]) = (&verdict, held) {
        values = excerpt::differing([ours, theirs], difference)?.map(Some);
        note = match difference.nature {
            Nature::SetOrder => Some(format!("the same members in another order; {HASHES}")),
            Nature::KeyOrder(_) => Some("the same keys in another order".into()),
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
            marks: view.map_or_else(Marks::default, |view| view.marks()),
            how: link.how,
            explanation: link.explanation.clone(),
            at: parting::point(&facts[side].moment)?,
        })
    })?;
    let differs = matches!(verdict, Verdict::Differs(_));
    Ok(Some(Clue { note, ..clue(Finding::Value { differs, origins: origins.into() }) }))
}
