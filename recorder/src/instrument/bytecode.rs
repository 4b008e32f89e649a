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
