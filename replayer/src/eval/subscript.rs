//! `owner[key]`, `item in owner` and `len(owner)`.

use num_traits::Signed;
use ttd_format::object::Kind;

use super::classes::Reliance;
use super::evaluator::Evaluator;
use super::term::{Container, Range, Side, Term};
use crate::error::{Result, raise, refuse};
use crate::state::ValuePlace;
use crate::store::Value;
use crate::syntax::ConversionFlag;
use crate::text::characters;

impl Evaluator<'_> {
    pub(super) fn length(&mut self, term: &Term) -> Result<u64> {
        if let Term::Value(long @ Value::Long { length, .. }) = term
            && !self.state.view(long)?.marks().redacted
        {
            return Ok(*length);
        }
        Ok(match self.open_for(Reliance::Keys, term, &["__len__"])? {
            Term::Value(Value::Str(text)) => {
                self.spend_on_text(text.len())?;
                characters(&text).count() as u64
            }
            Term::Value(Value::Bytes(bytes)) => bytes.len() as u64,
            Term::Container(container) | Term::View(_, container) => {
                self.spend_on_text(if container.is_hashed() { container.slots() / 8 } else { 0 })?;
                container.length()?
            }
            Term::Range(range) => range.length(),
            _ => raise!(TypeError, "object of type '{}' has no len()", self.type_name(term)?),
        })
    }

    /// An integer as an index, clamped to 64 bits.
    pub(super) fn index(&mut self, term: &Term) -> Result<i64> {
        match self.open(term, &["__index__"])? {
            Term::Value(Value::Bool(truth)) => Ok(truth.into()),
            Term::Value(Value::Int(number)) => Ok(number),
            Term::Value(Value::BigInt(number)) => {
                Ok(if number.is_negative() { -i64::MAX } else { i64::MAX })
            }
            _ => raise!(
                TypeError,
                "'{}' object cannot be interpreted as an integer",
                self.type_name(term)?
            ),
        }
    }

    /// As `slice.indices`.
    pub(super) fn indices(
        &mut self,
        [start, stop, step]: &[Term; 3],
        length: u64,
    ) -> Result<Range> {
        let step = if step.is_none() { 1 } else { self.index(step)? };
        if step == 0 {
            raise!(ValueError, "slice step cannot be zero");
        }
        let length = i64::try_from(length).unwrap_or(i64::MAX);
        let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
        let mut bound = |term: &Term, default| {
            if term.is_none() {
                return Ok(default);
            }
            self.index(term)
                .map(|index| if index < 0 { index + length } else { index }.clamp(low, high))
        };
        let (first, last) = if step < 0 { (high, low) } else { (low, high) };
        Ok(Range { start: bound(start, first)?, stop: bound(stop, last)?, step })
    }

    pub(super) fn subscript(&mut self, owner: &Term, key: &Term) -> Result<Term> {
        let opened = self.open_for(Reliance::Entries, owner, &["__getitem__"])?;
        match &opened {
            Term::Container(dict) if dict.kind == Kind::Dict => {
                return match self.find(dict, key)? {
                    Some(slot) => Ok(dict.slot(slot + 1)),
                    None => self.missing(owner, key),
                };
            }
            Term::Container(Container { kind: Kind::List | Kind::Tuple | Kind::Deque, .. })
            | Term::Value(Value::Str(_) | Value::Bytes(_))
            | Term::Range(_) => {}
            _ if self.is_class(owner)? => {
                refuse!(Unsupported, "subscripts of classes are not supported")
            }
            _ => raise!(TypeError, "'{}' object is not subscriptable", self.type_name(owner)?),
        }
        let length = self.length(&opened)?;
        if let Term::Slice(parts) = key {
            let picked = self.indices(parts, length)?;
            return self.slice(&opened, picked);
        }
        let Some(index) = self.position(key, length)? else {
            raise!(IndexError, "{} index out of range", self.type_name(&opened)?)
        };
        match &opened {
            Term::Container(sequence) => item(sequence, index as usize),
            Term::Value(Value::Bytes(bytes)) => Ok(i64::from(bytes[index as usize]).into()),
            Term::Range(range) => Ok(range.at(index).into()),
            _ => {
                self.slice(&opened, Range { start: index as i64, stop: index as i64 + 1, step: 1 })
            }
        }
    }

    fn position(&mut self, key: &Term, length: u64) -> Result<Option<u64>> {
        let index = self.index(key)?;
        Ok(if index < 0 {
            length.checked_add_signed(index)
        } else {
            Some(index as u64).filter(|&index| index < length)
        })
    }

    fn missing(&mut self, owner: &Term, key: &Term) -> Result<Term> {
        self.open_for(Reliance::Entries, owner, &["__missing__"])?;
        let class = self.type_of(owner)?;
        if let Some(class) = self.as_class(&class)?
            && self.inherits(&class, "collections.Counter")?
        {
            return Ok(0_i64.into());
        }
        let key = self.text(key, ConversionFlag::Repr, true).or_else(|_| self.type_name(key))?;
        raise!(KeyError, "{}", String::from_iter(crate::text::inert(&key).chars().take(200)))
    }

    fn slice(&mut self, sequence: &Term, picked: Range) -> Result<Term> {
        let positions = (0..picked.length()).map(|index| picked.at(index) as usize);
        Ok(match sequence {
            Term::Container(items) if items.kind != Kind::Deque => {
                self.spend(picked.length())?;
                Term::sequence(
                    items.kind,
                    positions.map(|index| item(items, index)).collect::<Result<_>>()?,
                )
            }
            Term::Value(Value::Str(text)) if !text.is_ascii() => {
                let all = Vec::from_iter(characters(text));
                Value::Str(positions.flat_map(|index| all[index]).copied().collect()).into()
            }
            Term::Value(Value::Str(text)) => {
                Value::Str(positions.map(|index| text[index]).collect()).into()
            }
            Term::Value(Value::Bytes(bytes)) => {
                self.spend_on_text(bytes.len())?;
                Value::Bytes(positions.map(|index| bytes[index]).collect()).into()
            }
            Term::Range(range) => {
                let at = |index: i64| range.step.checked_mul(index)?.checked_add(range.start);
                match (at(picked.start), at(picked.stop), range.step.checked_mul(picked.step)) {
                    (Some(start), Some(stop), Some(step)) => {
                        Term::Range(Range { start, stop, step })
                    }
                    _ => refuse!(Limit, "a range must fit in 64 bits"),
                }
            }
            _ => raise!(TypeError, "sequence index must be integer, not 'slice'"),
        })
    }

    /// Where a recorded container holds an item, or would hold it.
    pub(super) fn item_place(&mut self, owner: &Term, key: &Term) -> Result<Option<ValuePlace>> {
        let (Term::Container(container), Some(id)) =
            (self.open_for(Reliance::Entries, owner, &["__getitem__"])?, owner.as_object())
        else {
            return Ok(None);
        };
        if container.kind == Kind::Dict {
            let held = self
                .find(&container, key)?
                .map_or_else(|| key.clone(), |slot| container.slot(slot));
            return Ok(if let Term::Value(key) = held {
                Some(ValuePlace::Key { dict: id, key })
            } else {
                None
            });
        }
        if container.is_hashed() || matches!(key, Term::Slice(_)) {
            return Ok(None);
        }
        let index =
            u64::try_from(self.index(key)?).ok().or(self.position(key, container.length()?)?);
        Ok(index.map(|index| ValuePlace::Index { sequence: id, index: index as usize }))
    }

    pub(super) fn contains(&mut self, owner: &Term, item: &Term) -> Result<bool> {
        let opened = self.open_for(Reliance::Entries, owner, &["__contains__"])?;
        match (&opened, self.open(item, &[])?) {
            (Term::Container(table) | Term::View(Side::Keys, table), _) if table.is_hashed() => {
                return Ok(self.find(table, item)?.is_some());
            }
            (Term::Value(Value::Str(text)), Term::Value(Value::Str(part)))
            | (Term::Value(Value::Bytes(text)), Term::Value(Value::Bytes(part))) => {
                self.spend_on_text(text.len())?;
                return Ok(memchr::memmem::find(text, &part).is_some());
            }
            (Term::Value(Value::Str(_)), _) => {
                raise!(
                    TypeError,
                    "'in <string>' requires string as left operand, not {}",
                    self.type_name(item)?
                )
            }
            (Term::Value(Value::Bytes(bytes)), _) => match u8::try_from(self.index(item)?) {
                Ok(byte) => return Ok(bytes.contains(&byte)),
                Err(_) => raise!(ValueError, "byte must be in range(0, 256)"),
            },
            (Term::Range(range), Term::Value(Value::Int(number))) => {
                let (offset, step) =
                    (i128::from(number) - i128::from(range.start), i128::from(range.step));
                return Ok(
                    offset % step == 0 && (0..range.length().into()).contains(&(offset / step))
                );
            }
            _ => {}
        }
        let items = self.iterate(&opened)?;
        while let Some(held) = items.next(self)? {
            if self.same(&held, item)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn item(sequence: &Container, index: usize) -> Result<Term> {
    if index >= sequence.slots() {
        sequence.require_whole()?;
    }
    Ok(sequence.slot(index))
}
