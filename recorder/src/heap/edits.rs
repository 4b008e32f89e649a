//! Operations on a `list` that run no other code, and fail only for lack of memory or stack, so that
//! what they will do is known.

use super::callees::Mutation;
use crate::cpython::{Obj, known};

/// `removed` items from `start` give way to `added`.
pub struct Edit<'a> {
    pub start: usize,
    pub removed: usize,
    pub added: &'a [Obj],
}

/// The position of the item that a Python index names.
#[inline(always)]
pub fn position(index: i64, length: usize) -> Option<usize> {
    Some((if index < 0 { index + length as i64 } else { index }) as usize).filter(|&at| at < length)
}

/// A Python index as a position, clamped to the sequence.
pub fn clamp(index: i64, length: usize) -> usize {
    (if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize
}

impl<'a> Edit<'a> {
    #[inline(always)]
    pub fn of_method(method: Mutation, list: Obj, arguments: &'a [Obj]) -> Option<Self> {
        let length = list.is_any_list().then(|| list.size())?;
        let removal =
            |index| Some(Self { start: position(index, length)?, removed: 1, added: &[] });
        match (method, arguments) {
            (Mutation::ListAppend, [_]) => {
                Some(Self { start: length, removed: 0, added: arguments })
            }
            (Mutation::ListInsert, [index, _]) => Some(Self {
                start: clamp(index.exact_int()?, length),
                removed: 0,
                added: &arguments[1..],
            }),
            (Mutation::ListPop, []) => removal(-1),
            (Mutation::ListPop, [index]) => removal(index.exact_int()?),
            _ => None,
        }
    }

    /// `list[start:stop] = value`.
    pub fn of_slice(list: Obj, [start, stop]: [Obj; 2], value: &'a Obj) -> Option<Self> {
        let (length, known) = (list.is(known().list).then(|| list.size())?, known());
        let bound = |bound: Obj, default| {
            if bound == known.none {
                Some(default)
            } else {
                Some(clamp(bound.exact_int()?, length))
            }
        };
        let (start, stop) = (bound(start, 0)?, bound(stop, length)?);
        let added = match value.class() {
            class if class == known.list => value.list(),
            class if class == known.tuple => value.tuple(),
            _ => return None,
        };
        Some(Self { start, removed: stop.saturating_sub(start), added })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_mean_what_they_do_in_python() {
        let indices = [i64::MIN, -4, -3, -1, 0, 2, 3, i64::MAX];
        assert_eq!(
            indices.map(|index| position(index, 3)),
            [None, None, Some(0), Some(2), Some(0), Some(2), None, None]
        );
        assert_eq!(indices.map(|index| clamp(index, 3)), [0, 0, 0, 2, 0, 2, 3, 3]);
    }
}
