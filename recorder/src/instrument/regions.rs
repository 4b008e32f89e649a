//! What can happen between one checkpoint and the next.

use rustc_hash::FxHashMap;

use super::bytecode::{Instruction, Program};
use super::inject::Sites;
use super::site::{Site, Source, Store};
use super::stores::slots;
use crate::cpython::opcodes::Op;

/// What a site leads to before the next one is reached.
#[derive(Default)]
pub struct Region {
    pub instructions: Vec<usize>,
    /// The numbers of the sites at which it can end.
    pub next: Vec<usize>,
}

/// Each site's region. Also fills in the variables that it can store into, so that stores need no
/// checkpoints of their own.
pub fn explore(copy: &Program, sites: &mut Sites, sources: &FxHashMap<u32, Source>) -> Vec<Region> {
    let mut site_at = vec![None; copy.instructions.len()];
    for (number, (index, _)) in sites.iter().enumerate().skip(1) {
        site_at[*index] = Some(number);
    }
    let visits = vec![[usize::MAX; 2]; copy.instructions.len()];
    let mut search = Search { copy, sources, site_at, visits };
    let regions = sites
        .iter_mut()
        .enumerate()
        .map(|(number, (index, site))| search.fill(site, if number == 0 { 0 } else { *index + 1 }));
    regions.collect()
}

struct Search<'a> {
    copy: &'a Program,
    sources: &'a FxHashMap<u32, Source>,
    site_at: Vec<Option<usize>>,
    /// The start of the latest search to reach each instruction, before and after any store.
    visits: Vec<[usize; 2]>,
}

impl Search<'_> {
    fn fill(&mut self, site: &mut Site, start: usize) -> Region {
        let (mut stores, mut pending) = (Vec::<Store>::new(), vec![(start, false)]);
        let mut region = Region::default();
        while let Some((index, mut has_stored)) = pending.pop() {
            let Some(instruction) = self.copy.instructions.get(index) else { continue };
            let is_new = !self.visits[index].contains(&start);
            let visit = std::mem::replace(&mut self.visits[index][usize::from(has_stored)], start);
            match self.site_at[index] {
                Some(next) if is_new => region.next.push(next),
                None if is_new => region.instructions.push(index),
                _ => {}
            }
            if self.site_at[index].is_some() || visit == start {
                continue;
            }
            site.stores_early |= has_stored && may_run_other_code(instruction);
            let source = self.sources.get(&instruction.origin).copied().unwrap_or(Source::Any);
            for slot in slots(instruction).into_iter().flatten() {
                has_stored = true;
                match stores.iter_mut().find(|store| store.slot == slot) {
                    Some(store) if store.source != source => store.source = Source::Updated,
                    Some(_) => {}
                    None => stores.push(Store { slot, source }),
                }
            }
            // Any other exception reaches a checkpoint at once.
            let passes_on =
                matches!(instruction.op(), Op::Reraise | Op::CleanupThrow | Op::EndAsyncFor);
            let handler = instruction.handler.filter(|_| passes_on).map(|handler| handler.target);
            let next = instruction.falls_through().then_some(index + 1);
            pending.extend(
                [next, instruction.jump(), handler]
                    .into_iter()
                    .flatten()
                    .map(|next| (next, has_stored)),
            );
        }
        site.stores = stores.into();
        region
    }
}

/// Finalisers aside, which can run almost anywhere.
fn may_run_other_code(instruction: &Instruction) -> bool {
    use Op::*;
    slots(instruction)[0].is_none()
        && !matches!(
            instruction.op(),
            LoadFast
                | LoadFastPair
                | LoadConst
                | Shuffle
                | Harmless
                | PopTop
                | Resume
                | Yield
                | JumpForward
                | JumpBackward
                | JumpBackwardQuietly
        )
}

#[cfg(test)]
mod tests {
    use super::super::assembler::assemble;
    use super::super::site::Action;
    use super::*;

    #[test]
    fn a_site_lists_the_stores_on_every_way_to_the_next() {
        let copy = assemble(&[
            (1, "POP_JUMP_IF_TRUE", 3),
            (1, "STORE_FAST_STORE_FAST", 0x21),
            (1, "UNARY_NEGATIVE", 0),
            (1, "STORE_FAST", 5),
            (1, "LOAD_ATTR", 0),
            (1, "UNARY_NEGATIVE", 0),
            (1, "STORE_FAST", 7),
            (1, "LOAD_FAST", 7),
            (1, "UNARY_NEGATIVE", 0),
        ]);
        let mut sites = [0, 2, 5, 8].map(|index| (index, Site::new(None, 0, Action::None))).into();
        let regions = explore(&copy, &mut sites, &FxHashMap::default());
        let found = |number: usize| {
            let site = &sites[number].1;
            let mut slots: Vec<u32> = site.stores.iter().map(|store| store.slot).collect();
            let mut next = regions[number].next.clone();
            slots.sort_unstable();
            next.sort_unstable();
            (slots, next, site.stores_early)
        };
        assert_eq!(found(0), (vec![1, 2, 5], vec![1, 2], true));
        assert_eq!(found(1), (vec![5], vec![2], true));
        assert_eq!(
            found(2),
            (vec![7], vec![3], false),
            "nothing after the store can run other code"
        );
    }
}
