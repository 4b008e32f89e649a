//! `co_linetable`, as InternalDocs/code_objects.md of CPython describes it.

use ttd_format::meta::Position;

const ONE_LINE: u8 = 10;
const NO_COLUMNS: u8 = 13;
const LONG: u8 = 14;
const NOWHERE: u8 = 15;
const MAX_RUN: usize = 8;

struct Reader<'a>(std::slice::Iter<'a, u8>);

impl Reader<'_> {
    fn byte(&mut self) -> u32 {
        self.0.next().copied().unwrap_or(0).into()
    }

    fn number(&mut self) -> u32 {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.byte();
            number |= (byte & 63).wrapping_shl(shift);
            shift += 6;
            if byte & 64 == 0 {
                return number;
            }
        }
    }

    fn signed(&mut self) -> i32 {
        let number = self.number();
        if number & 1 == 0 { (number >> 1) as i32 } else { -((number >> 1) as i32) }
    }
}

/// The position of each two-byte unit.
pub fn decode(table: &[u8], first_line: i32) -> Vec<Position> {
    let (mut reader, mut line, mut positions) = (Reader(table.iter()), first_line, Vec::new());
    while let Some(&head) = reader.0.next() {
        let form = head >> 3 & 15;
        let (step, lines, column, end_column) = match form {
            NOWHERE => (0, 0, None, None),
            NO_COLUMNS => (reader.signed(), 0, None, None),
            LONG => (
                reader.signed(),
                reader.number(),
                reader.number().checked_sub(1),
                reader.number().checked_sub(1),
            ),
            ONE_LINE.. => ((form - ONE_LINE).into(), 0, Some(reader.byte()), Some(reader.byte())),
            _ => {
                let byte = reader.byte();
                let column = u32::from(form) * 8 + (byte >> 4 & 7);
                (0, 0, Some(column), Some(column + (byte & 15)))
            }
        };
        line = line.wrapping_add(step);
        let line = u32::try_from(line).ok().filter(|_| form != NOWHERE);
        let position = Position {
            line,
            end_line: line.map(|line| line.wrapping_add(lines)),
            column,
            end_column,
        };
        positions.extend(std::iter::repeat_n(position, usize::from(head & 7) + 1));
    }
    positions
}

fn push_number(table: &mut Vec<u8>, mut number: u32) {
    while number >= 64 {
        table.push(number as u8 & 63 | 64);
        number >>= 6;
    }
    table.push(number as u8);
}

pub fn encode(positions: &[Position], first_line: i32) -> Vec<u8> {
    let (mut table, mut previous) = (Vec::new(), first_line);
    for run in positions.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(MAX_RUN)) {
        let (position, head) = (run[0], |form: u8| 0x80 | form << 3 | (run.len() - 1) as u8);
        let Some(line) = position.line else {
            table.push(head(NOWHERE));
            continue;
        };
        let step = (line as i32).wrapping_sub(previous);
        previous = line as i32;
        table.push(head(LONG));
        push_number(&mut table, step.unsigned_abs() << 1 | u32::from(step < 0));
        push_number(&mut table, position.end_line.unwrap_or(line).wrapping_sub(line));
        for column in [position.column, position.end_column] {
            push_number(&mut table, column.map_or(0, |column| column + 1));
        }
    }
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(line: u32, columns: Option<(u32, u32)>) -> Position {
        Position {
            line: Some(line),
            end_line: Some(line),
            column: columns.map(|it| it.0),
            end_column: columns.map(|it| it.1),
        }
    }

    #[test]
    fn the_compilers_short_forms_are_read() {
        let short = [0x80 | 1 << 3 | 1, 0x23];
        let next_line = [0x80 | (ONE_LINE + 1) << 3, 4, 90];
        let back_two = [0x80 | NO_COLUMNS << 3, 5];
        let table = [&short[..], &next_line, &back_two, &[0x80 | NOWHERE << 3]].concat();
        let twice = at(7, Some((10, 13)));
        assert_eq!(
            decode(&table, 7),
            [twice, twice, at(8, Some((4, 90))), at(6, None), Position::default()]
        );
    }

    #[test]
    fn positions_survive_encoding() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut positions = Vec::new();
        for _ in 0..500 {
            let line = random.u32(0..100_000);
            let position = match random.u8(0..3) {
                0 => Position::default(),
                1 => at(line, None),
                _ => Position {
                    end_line: Some(line + random.u32(0..99)),
                    ..at(line, Some((random.u32(0..5000), 0)))
                },
            };
            positions.extend(std::iter::repeat_n(position, random.usize(1..3 * MAX_RUN)));
        }
        assert_eq!(decode(&encode(&positions, 40), 40), positions);
    }
}
