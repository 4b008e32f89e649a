//! Makes the copy of a code object that has checkpoints in it.
//!
//! The copy keeps every original instruction, with its position, and needs one more stack slot.

#[cfg(test)]
mod assembler;
mod bytecode;
pub mod caches;
mod constants;
mod flow;
mod inject;
mod lines;
mod locations;
pub mod operands;
mod plan;
mod regions;
mod silence;
pub mod site;
mod stores;
pub mod unit;
pub mod unselected;

use ttd_format::bytecode::handlers;
use ttd_format::meta::Position;

use crate::cpython::opcodes::Op;
use crate::cpython::{CodeObj, Owned};
use bytecode::Program;
pub use bytecode::{Counterpart, Role};
pub use silence::LONGEST_RUN;
use site::Site;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its {0} is not what the compiler would make")]
    Malformed(&'static str),
    #[error("the interpreter refused the instrumented copy")]
    Refused,
}

/// Makes the constant through which the copy reaches a site, which outlives the copy's frames.
pub type NewProbe = fn(&Site) -> Option<Owned>;

struct Instrumented {
    copy: Owned,
    origins: Vec<u32>,
    counterparts: Vec<Counterpart>,
    /// The position of each two-byte unit of the original.
    positions: Vec<Position>,
    /// The units of the checkpoint at the start, which only an inlined call needs.
    prologue: usize,
    entry: u32,
    resumes: Box<[u32]>,
    sites: Box<[Site]>,
    /// For each two-byte unit of the copy, the number of the site that was passed last.
    coverage: Vec<u32>,
}

fn decode(code: CodeObj, bytecode: &[u8]) -> Result<(Program, Vec<Position>), Error> {
    let positions = positions(code);
    Ok((
        Program::decode(
            bytecode,
            &positions,
            &handlers::decode(code.exception_table()).ok_or(Error::Malformed("exception table"))?,
        )?,
        positions,
    ))
}

fn instrument(code: CodeObj, bytecode: &[u8], new_probe: NewProbe) -> Result<Instrumented, Error> {
    let (program, positions) = decode(code, bytecode)?;
    let flow = flow::analyse(&program, code.stack_size())?;
    let plan = plan::plan(code, &program, &flow);
    let (copy, mut sites) = inject::inject(code, &program, plan);
    let regions = regions::explore(&copy, &mut sites, &stores::sources(&program, &flow));
    let (mut copy, coverage) = silence::apply(copy, &mut sites, &regions);
    let sites: Box<[Site]> = sites.into_iter().map(|(_, site)| site).collect();
    let probed = inject::number_probes(&mut copy, code.constants().len());
    let probes = probed.iter().map(|&site| new_probe(&sites[site])).collect::<Option<_>>();
    let body = copy.encode(code.first_line());
    let is_prologue =
        |&&index: &&usize| probed.first() == Some(&0) && index < inject::CHECKPOINT_LENGTH;
    let prologue = body.owners.iter().take_while(is_prologue).count();
    let origins = body.owners.iter().map(|&index| copy.instructions[index].origin).collect();
    let coverage = body.owners.iter().map(|&index| coverage[index]).collect();
    let copy = code.with_body(body.parts(), probes.ok_or(Error::Refused)?).ok_or(Error::Refused)?;
    let entry = program.instructions[flow.entry].origin;
    let resumes = program
        .instructions
        .iter()
        .filter(|instruction| instruction.op() == Op::Resume)
        .map(|resume| resume.origin)
        .collect();
    Ok(Instrumented {
        copy,
        origins,
        counterparts: body.counterparts,
        positions,
        prologue,
        entry,
        resumes,
        sites,
        coverage,
    })
}

/// The position of each two-byte unit.
fn positions(code: CodeObj) -> Vec<Position> {
    locations::decode(code.line_table(), code.first_line())
}

/// The instruction at which a call starts.
fn entry(code: CodeObj, bytecode: &[u8]) -> Result<u32, Error> {
    let (program, _) = decode(code, bytecode)?;
    Ok(program.instructions[flow::analyse(&program, code.stack_size())?.entry].origin)
}

/// The bytecode, line table and exception table after decoding and encoding alone.
pub fn reencode(code: CodeObj, bytecode: &[u8]) -> Result<[Vec<u8>; 3], Error> {
    Ok(decode(code, bytecode)?.0.encode(code.first_line()).parts().map(Vec::from))
}
