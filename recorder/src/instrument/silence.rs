//! Which lines need no checkpoint.
//!
//! A line that only reads leaves every variable and object as it found them. So the next
//! checkpoint can log its step, provided that the one before tells which way the code went.

use std::cell::LazyCell;

use super::bytecode::{Instruction, Program, Role};
use super::inject::Sites;
use super::regions::Region;
use super::site::{Action, Arrival, Site};
use crate::cpython::array;
use crate::cpython::opcodes::Op;
use crate::log::LineSteps;

/// As many as fit in [`LineSteps`] beside a site's own.
pub const LONGEST_RUN: usize = 3;
/// In longer code, the tokens of a run might not fit in [`LineSteps`].
const LONGEST_CODE: u32 = 1 << 21;

// `BINARY_OP`'s arguments.
const MATRIX_MULTIPLY: u32 = 4;
const POWER: u32 = 8;
const FIRST_IN_PLACE: u32 = 13;
const IN_PLACE_MATRIX_MULTIPLY: u32 = 17;
const IN_PLACE_OR: u32 = 20;
const IN_PLACE_POWER: u32 = 21;
const SUBSCRIPT: u32 = 26;

/// Unless it runs Python code, which the evaluator sees, it changes nothing, consumes no iterator
/// and is no point at which the interpreter switches threads.
///
/// Containers and arrays tell of their own in-place operators, but for `|=`. A tensor that shares
/// an array's memory does not.
fn only_reads(instruction: &Instruction, may_meet_arrays: &LazyCell<bool>) -> bool {
    use Op::*;
    match instruction.op() {
        Binary => match instruction.argument {
            MATRIX_MULTIPLY | POWER | IN_PLACE_MATRIX_MULTIPLY | IN_PLACE_POWER | IN_PLACE_OR => {
                false
            }
            operator => !(FIRST_IN_PLACE..SUBSCRIPT).contains(&operator) || !**may_meet_arrays,
        },
        op => matches!(
            op,
            Read | BuildTuple
                | Negate
                | LoadFast
                | LoadFastPair
                | LoadConst
                | Shuffle
                | Harmless
                | PopTop
                | JumpForward
                | Yield
                | Resume
        ),
    }
}

/// Each site that can be the next to report after `start`, with the silent ones on the way.
/// Fails with a silent site that makes a way ambiguous or too long.
fn ways(start: usize, regions: &[Region], silent: &[bool]) -> Result<Vec<Way>, usize> {
    let mut found = Vec::<Way>::new();
    let mut pending = vec![(start, Vec::new())];
    while let Some((site, passed)) = pending.pop() {
        for &end in &regions[site].next {
            if let Some(other) = found.iter().find(|way| way.end == end) {
                return Err(*passed.last().or(other.passed.last()).expect("two distinct ways"));
            }
            if silent[end] {
                if end == start || passed.len() == LONGEST_RUN {
                    return Err(end);
                }
                pending.push((end, [&passed[..], &[end]].concat()));
            }
            found.push(Way { end, passed: passed.clone() });
        }
    }
    Ok(found)
}

struct Way {
    end: usize,
    passed: Vec<usize>,
}

/// For each instruction, the site that was passed last. Where that could be either, a silent
/// one is named, since the other would know that it does not lead there.
pub type Coverage = Vec<u32>;

fn choose(copy: &Program, sites: &Sites, regions: &[Region]) -> (Vec<bool>, Coverage) {
    let code = &copy.instructions;
    let is_short = code.iter().all(|instruction| instruction.origin < LONGEST_CODE);
    let may_meet_arrays: &LazyCell<bool> = &LazyCell::new(array::is_imported);
    let mut silent = vec![false; sites.len()];
    let mut coverage = vec![0; code.len()];
    for (number, ((_, site), region)) in sites.iter().zip(regions).enumerate() {
        let own = || region.instructions.iter().filter(|&&at| code[at].role == Role::Original);
        silent[number] = matches!(site.action, Action::None)
            && is_short
            && own().all(|&at| {
                only_reads(&code[at], may_meet_arrays) && !silent[coverage[at] as usize]
            });
        for &at in own() {
            if !silent[coverage[at] as usize] {
                coverage[at] = number as u32;
            }
        }
    }
    for start in 0..sites.len() {
        while let Err(site) = ways(start, regions, &silent) {
            silent[site] = false;
        }
    }
    (silent, coverage)
}

/// Tells each site which lines it has to log, and takes the silent ones' instructions out.
pub fn apply(copy: Program, sites: &mut Sites, regions: &[Region]) -> (Program, Coverage) {
    let (silent, coverage) = choose(&copy, sites, regions);
    let mut arrivals = vec![Vec::new(); sites.len()];
    // The likeliest first: those that have a checkpoint, and loops before their entries.
    let mut starts: Vec<usize> = (0..sites.len()).rev().collect();
    starts.sort_by_key(|&start| silent[start]);
    for start in starts {
        for Way { end, passed } in ways(start, regions, &silent).unwrap_or_default() {
            sites[start].1.has_silent_sequel |= silent[end];
            sites[end].1.follows_silent_line |= !passed.is_empty();
            let stores = sites[start].1.stores.len();
            sites[end].1.most_stores = sites[end].1.most_stores.max(stores);
            if silent[end] || !passed.is_empty() || arrivals[end].is_empty() {
                let lines = passed.iter().chain([&end]).filter_map(|&site| sites[site].1.line);
                arrivals[end].push(Arrival { from: start as u32, lines: LineSteps::new(lines) });
            }
        }
    }
    let mut is_kept = vec![true; copy.instructions.len()];
    for (number, ((index, site), arrivals)) in sites.iter_mut().zip(arrivals).enumerate() {
        let Site { is_silent, lines, line, .. } = site;
        (*is_silent, *lines) = (silent[number], LineSteps::new(*line));
        let mut arrivals = arrivals.into_iter();
        site.usual = arrivals.next().unwrap_or(site.usual);
        (site.number, site.arrivals) = (number as u32, arrivals.collect());
        if site.is_silent {
            is_kept[*index - 1..=*index + 1].fill(false);
        }
    }
    drop_idle_hops(&copy, &mut is_kept);
    let coverage = coverage.into_iter().zip(&is_kept).filter(|pair| *pair.1).map(|pair| pair.0);
    (copy.retain(&is_kept), coverage.collect())
}

/// A jump over a checkpoint goes with it.
fn drop_idle_hops(copy: &Program, is_kept: &mut [bool]) {
    for (index, instruction) in copy.instructions.iter().enumerate() {
        if let (Role::Checkpoint, Some(target)) = (instruction.role, instruction.target) {
            is_kept[index] = is_kept[index + 1..target].contains(&true);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::assembler::assemble;
    use super::*;

    /// The ways from site 0, each as the silent sites passed and then its end.
    fn ways_in(next: &[&[usize]], silent: &[usize]) -> Result<Vec<Vec<usize>>, usize> {
        let regions = Vec::from_iter(
            next.iter().map(|next| Region { instructions: Vec::new(), next: next.to_vec() }),
        );
        let silent = Vec::from_iter((0..next.len()).map(|site| silent.contains(&site)));
        Ok(ways(0, &regions, &silent)?
            .into_iter()
            .map(|way| [way.passed, vec![way.end]].concat())
            .collect())
    }

    #[test]
    fn a_silent_line_is_passed_on_the_way_to_each_branch() {
        assert_eq!(
            ways_in(&[&[1], &[2, 3], &[], &[]], &[1]),
            Ok(vec![vec![1], vec![1, 2], vec![1, 3]])
        );
    }

    #[test]
    fn a_line_that_may_be_skipped_needs_its_checkpoint() {
        assert_eq!(ways_in(&[&[1, 2], &[2], &[]], &[1]), Err(1));
    }

    #[test]
    fn a_run_of_silent_lines_is_bounded() {
        let chain: &[&[usize]] = &[&[1], &[2], &[3], &[4], &[5], &[]];
        assert!(ways_in(chain, &[1, 2, 3]).is_ok());
        assert_eq!(ways_in(chain, &[1, 2, 3, 4]), Err(4));
        assert_eq!(ways_in(&[&[1], &[0]], &[0, 1]), Err(0));
    }

    #[test]
    fn an_operator_in_place_only_reads_until_arrays_are_imported() {
        let reads = |name, argument, has_arrays: fn() -> bool| {
            only_reads(
                &assemble(&[(1, name, argument)]).instructions[0],
                &LazyCell::new(has_arrays),
            )
        };
        assert!(reads("BINARY_OP", 0, || true));
        assert!(reads("BINARY_OP", FIRST_IN_PLACE, || false));
        assert!(!reads("BINARY_OP", FIRST_IN_PLACE, || true));
        assert!(!reads("BINARY_OP", IN_PLACE_OR, || false));
        assert!(!reads("STORE_FAST", 0, || false));
        assert!(!reads("CALL", 0, || false));
    }
}
