//! Sets of ids, kept as runs because most ids in a chunk are consecutive.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A sorted set of the numbers inside ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IdSet {
    runs: Vec<Range<u64>>,
}

impl IdSet {
    pub fn contains(&self, id: u64) -> bool {
        let after = self.runs.partition_point(|run| run.end <= id);
        self.runs.get(after).is_some_and(|run| run.start <= id)
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// How many ids are no higher than `last`.
    pub fn count_to(&self, last: u64) -> u64 {
        let end = last.saturating_add(1);
        self.runs.iter().map(|run| run.end.min(end).saturating_sub(run.start)).sum()
    }

    pub fn add(&mut self, other: &Self) {
        if !other.is_empty() {
            self.runs.extend_from_slice(&other.runs);
            *self = Self::merged(std::mem::take(&mut self.runs));
        }
    }

    /// Fills the narrowest gaps, until it has at most `most` runs.
    pub(super) fn coarsen(&mut self, most: usize) {
        if self.runs.len() > most {
            let mut gaps =
                Vec::from_iter(self.runs.windows(2).map(|two| two[1].start - two[0].end));
            let widest = *gaps.select_nth_unstable(self.runs.len() - most - 1).1;
            Self::join(&mut self.runs, widest);
        }
    }

    fn merged(mut runs: Vec<Range<u64>>) -> Self {
        runs.sort_by_key(|run| run.start);
        Self::join(&mut runs, 0);
        Self { runs }
    }

    /// Joins sorted runs that are at most `gap` apart.
    fn join(runs: &mut Vec<Range<u64>>, gap: u64) {
        runs.dedup_by(|next, kept| {
            let touches = next.start.saturating_sub(kept.end) <= gap;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
    }

    /// Rising and disjoint.
    pub fn runs(&self) -> &[Range<u64>] {
        &self.runs
    }

    /// A forged trace can make this endless, so bound what is taken from it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + '_ {
        self.runs.iter().cloned().flatten()
    }
}

impl FromIterator<u64> for IdSet {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        let mut collector = IdCollector::default();
        ids.into_iter().for_each(|id| collector.insert(id));
        collector.to_set()
    }
}

/// Stored as the gap before each run and its length, which are small and repeat.
impl Serialize for IdSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut end = 0;
        serializer.collect_seq(self.runs.iter().map(|run| {
            let gap = run.start - std::mem::replace(&mut end, run.end);
            (gap, run.end - run.start)
        }))
    }
}

impl<'de> Deserialize<'de> for IdSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut end = 0_u64;
        let runs =
            Vec::<(u64, u64)>::deserialize(deserializer)?.into_iter().map(|(gap, length)| {
                let start = end.saturating_add(gap);
                end = start.saturating_add(length);
                start..end
            });
        Ok(Self { runs: runs.collect() })
    }
}

const RECENT: usize = 256;

/// Gathers ids in any order, at a few instructions each.
pub(super) struct IdCollector {
    runs: Vec<Range<u64>>,
    /// A direct-mapped cache, which keeps a loop's repeated ids out of the final sort.
    recent: [u64; RECENT],
}

impl Default for IdCollector {
    fn default() -> Self {
        Self { runs: Vec::new(), recent: [u64::MAX; RECENT] }
    }
}

impl IdCollector {
    #[inline(always)]
    pub fn insert(&mut self, id: u64) {
        if std::mem::replace(&mut self.recent[id as usize % RECENT], id) == id {
            return;
        }
        let end = id.saturating_add(1);
        match self.runs.last_mut() {
            Some(last) if last.end == id => last.end = end,
            _ => self.runs.push(id..end),
        }
    }

    pub fn to_set(&self) -> IdSet {
        IdSet::merged(self.runs.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coarsening_fills_the_narrowest_gaps() {
        let mut set = IdSet::from_iter([1, 3, 20, 24, 90]);
        set.coarsen(3);
        assert_eq!(set.runs(), [1..4, 20..25, 90..91]);
    }
}
