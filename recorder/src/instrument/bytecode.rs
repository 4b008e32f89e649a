//! Bytecode as a list that can be edited: jumps and handlers name instructions, and offsets are
//! worked out last.

use ttd_format::meta::Position;

use super::{Error, locations};
use crate::cpython::opcodes::{Jump, Op, Opcode};
use ttd_format::bytecode::handlers::{self, Entry, Handler};

#[derive(Clone, Copy)]
pub struct Instruction {
    pub opcode: Opcode,
    pub argument: u32,
    pub target: Option<usize>,
    pub handler: Option<Handler>,
    pub position: Position,
    /// The two-byte unit of the original that holds this opcode, or that this one was put before.
    pub origin: u32,
    pub role: Role,
    /// How many `EXTENDED_ARG` units stand before `origin` in the original.
    pub original_prefixes: u8,
}

/// Why an instruction is in the copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Original,
    /// Part of a checkpoint, or a jump over one.
    Checkpoint,
    /// Part of a handler that reports an exception and raises it again.
    Handler,
}

/// What a two-byte unit of the copy stands for.
#[derive(Clone, Copy)]
pub struct Counterpart {
    pub role: Role,
    /// How far from its origin the original would be, were it at the same point of its work.
    pub shift: i8,
}

impl Instruction {
    pub fn op(&self) -> Op {
        self.opcode.op
    }

    pub fn falls_through(&self) -> bool {
        use Op::*;
        !matches!(
            self.op(),
            Return
                | ReturnConst
                | Raise
                | Reraise
                | JumpForward
                | JumpBackward
                | JumpBackwardQuietly
        )
    }

    /// Where it may jump. From 3.14 `END_ASYNC_FOR` names an instruction only for monitoring.
    pub fn jump(&self) -> Option<usize> {
        self.target.filter(|_| self.op() != Op::EndAsyncFor)
    }

    /// For the unit that lies `shift` past this instruction's opcode.
    fn counterpart(&self, shift: i8) -> Counterpart {
        let start = -(self.original_prefixes as i8);
        match self.role {
            Role::Original if shift >= start => Counterpart { role: Role::Original, shift },
            // A prefix that only the copy's longer jump needs.
            Role::Original => Counterpart { role: Role::Checkpoint, shift: start },
            role => Counterpart { role, shift: start },
        }
    }

    fn prefixes(argument: u32) -> usize {
        (argument | 1).ilog2() as usize / 8
    }
}

pub struct Program {
    pub instructions: Vec<Instruction>,
}

pub struct Body {
    bytecode: Vec<u8>,
    line_table: Vec<u8>,
    exception_table: Vec<u8>,
    /// For each two-byte unit, the instruction that it is part of.
    pub owners: Vec<usize>,
    pub counterparts: Vec<Counterpart>,
}

impl Body {
    pub fn parts(&self) -> [&[u8]; 3] {
        [&self.bytecode, &self.line_table, &self.exception_table]
    }
}

impl Program {
    pub fn decode(
        bytecode: &[u8],
        positions: &[Position],
        entries: &[Entry],
    ) -> Result<Self, Error> {
        let (units, _) = bytecode.as_chunks::<2>();
        let (mut instructions, mut starting_at) = (Vec::new(), vec![None; units.len()]);
        let (mut unit, mut start, mut argument) = (0, 0, 0u32);
        let mut entries = entries.iter().peekable();
        while let Some(&[number, low]) = units.get(unit) {
            let opcode = Opcode::numbered(number).ok_or(Error::Malformed("bytecode"))?;
            argument = argument << 8 | u32::from(low);
            let next = unit + 1 + usize::from(opcode.caches);
            if opcode.op != Op::ExtendedArg {
                while entries.next_if(|entry| entry.0.end <= unit).is_some() {}
                starting_at[start] = Some(instructions.len());
                instructions.push(Instruction {
                    opcode,
                    argument,
                    target: match opcode.jump {
                        Jump::None => None,
                        Jump::Forward => Some(next + argument as usize),
                        Jump::Back => Some(next.wrapping_sub(argument as usize)),
                    },
                    handler: entries
                        .peek()
                        .filter(|entry| entry.0.contains(&unit))
                        .map(|entry| entry.1),
                    position: positions.get(unit).copied().unwrap_or_default(),
                    origin: unit as u32,
                    role: Role::Original,
                    original_prefixes: (unit - start).min(3) as u8,
                });
                (start, argument) = (next, 0);
            }
            unit = next;
        }
        for instruction in &mut instructions {
            let handler = instruction.handler.as_mut().map(|handler| &mut handler.target);
            for target in instruction.target.as_mut().into_iter().chain(handler) {
                *target =
                    starting_at.get(*target).copied().flatten().ok_or(Error::Malformed("jump"))?;
            }
        }
        Ok(Self { instructions })
    }

    /// Leaves instructions out. What led to one of them leads to the next that is kept.
    pub fn retain(self, is_kept: &[bool]) -> Self {
        let counted = is_kept.iter().scan(0, |count, &is_kept| {
            Some(std::mem::replace(count, *count + usize::from(is_kept)))
        });
        let moved: Vec<usize> = counted.collect();
        let kept = self.instructions.into_iter().zip(is_kept).filter(|pair| *pair.1);
        let instructions = kept.map(|(instruction, _)| Instruction {
            target: instruction.target.map(|target| moved[target]),
            handler: instruction
                .handler
                .map(|handler| Handler { target: moved[handler.target], ..handler }),
            ..instruction
        });
        Self { instructions: instructions.collect() }
    }

    /// Each instruction's argument, and the unit at which it starts, then the end.
    fn lay_out(&self) -> (Vec<u32>, Vec<usize>) {
        // Starting from the compiler's distances keeps a prefix that it needed only for itself.
        let mut arguments: Vec<u32> =
            self.instructions.iter().map(|instruction| instruction.argument).collect();
        // A jump that needs another prefix lengthens others; distances only grow, so this ends.
        loop {
            let mut starts = vec![0];
            for (index, instruction) in self.instructions.iter().enumerate() {
                let length = Instruction::prefixes(arguments[index])
                    + 1
                    + usize::from(instruction.opcode.caches);
                starts.push(starts[index] + length);
            }
            let mut settled = true;
            for (index, instruction) in self.instructions.iter().enumerate() {
                if let Some(target) = instruction.target {
                    let distance = starts[target].abs_diff(starts[index + 1]) as u32;
                    settled &=
                        Instruction::prefixes(distance) == Instruction::prefixes(arguments[index]);
                    arguments[index] = distance;
                }
            }
            if settled {
                return (arguments, starts);
            }
        }
    }

    pub fn encode(&self, first_line: i32) -> Body {
        let (arguments, starts) = self.lay_out();
        let prefix = Opcode::of(Op::ExtendedArg).number;
        let (mut bytecode, mut positions, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let (mut entries, mut counterparts) = (Vec::<Entry>::new(), Vec::new());
        for (index, instruction) in self.instructions.iter().enumerate() {
            let (argument, range) = (arguments[index], starts[index]..starts[index + 1]);
            for byte in (1..=Instruction::prefixes(argument)).rev() {
                bytecode.extend([prefix, (argument >> (8 * byte)) as u8]);
            }
            bytecode.extend([instruction.opcode.number, argument as u8]);
            bytecode.resize(2 * range.end, 0);
            positions.resize(range.end, instruction.position);
            owners.resize(range.end, index);
            let first = -(Instruction::prefixes(argument) as i8);
            counterparts
                .extend((first..).take(range.len()).map(|shift| instruction.counterpart(shift)));
            if let Some(handler) = instruction.handler {
                let handler = Handler { target: starts[handler.target], ..handler };
                match entries.last_mut() {
                    Some(last) if last.0.end == range.start && last.1 == handler => {
                        last.0.end = range.end
                    }
                    _ => entries.push((range, handler)),
                }
            }
        }
        let line_table = locations::encode(&positions, first_line);
        Body {
            bytecode,
            line_table,
            exception_table: handlers::encode(&entries),
            owners,
            counterparts,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::super::assembler::assemble;
    use super::*;

    fn decoded(body: &Body) -> Result<Program, Error> {
        let entries = handlers::decode(&body.exception_table).unwrap();
        Program::decode(&body.bytecode, &locations::decode(&body.line_table, 1), &entries)
    }

    fn targets(program: &Program) -> Vec<Option<usize>> {
        program.instructions.iter().map(|instruction| instruction.target).collect()
    }

    /// Each jump spans the other, so a prefix on one can push the other past a byte.
    #[test]
    fn jumps_keep_their_targets_as_they_grow_prefixes() {
        for padding in 245..260 {
            let mut source = vec![(1, "JUMP_FORWARD", padding + 2)];
            source.extend((0..padding).map(|_| (2, "NOP", 0)));
            source.extend([(3, "JUMP_BACKWARD", 0), (4, "RETURN_CONST", 70_000)]);
            let program = assemble(&source);
            let again = decoded(&program.encode(1)).unwrap();
            assert_eq!(targets(&again), targets(&program), "{padding}");
            let last = again.instructions.last().unwrap();
            assert_eq!(
                (last.argument, last.original_prefixes, last.position.line),
                (70_000, 2, Some(4))
            );
        }
    }

    #[test]
    fn neighbours_with_one_handler_share_an_entry() {
        let mut program = assemble(&[
            (1, "NOP", 0),
            (1, "LOAD_ATTR", 0),
            (1, "NOP", 0),
            (1, "NOP", 0),
            (2, "RERAISE", 0),
        ]);
        let handler = Handler { target: 4, depth: 2, pushes_position: true };
        (1..3).for_each(|index| program.instructions[index].handler = Some(handler));
        let body = program.encode(1);
        assert_eq!(handlers::decode(&body.exception_table).unwrap().len(), 1);
        let again = decoded(&body).unwrap();
        let handled =
            again.instructions.iter().map(|it| it.handler.map(|to| (to.target, to.depth)));
        assert_eq!(Vec::from_iter(handled), [None, Some((4, 2)), Some((4, 2)), None, None]);
    }

    #[test]
    fn a_jump_to_a_removed_instruction_leads_to_the_next() {
        let program = assemble(&[
            (1, "JUMP_FORWARD", 3),
            (1, "NOP", 0),
            (1, "NOP", 0),
            (1, "NOP", 0),
            (1, "JUMP_BACKWARD", 1),
        ]);
        assert_eq!(
            targets(&program.retain(&[true, false, true, false, true])),
            [Some(2), None, Some(1)]
        );
    }

    #[test]
    fn a_jump_into_a_cache_or_out_of_the_code_is_refused() {
        let mut body = assemble(&[(1, "JUMP_FORWARD", 1), (1, "LOAD_ATTR", 0)]).encode(1);
        for distance in [1, 200] {
            body.bytecode[1] = distance;
            assert_matches!(decoded(&body).err(), Some(Error::Malformed("jump")));
        }
    }
}
