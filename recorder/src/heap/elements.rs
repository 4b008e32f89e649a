//! The fingerprints of an object's fields and items, in one buffer.

use ttd_format::Part;

/// The fields, a gap, then the items. The gap makes either end of a long queue cheap.
#[derive(Default)]
pub struct Elements {
    words: Vec<u64>,
    fields: u32,
    first_item: u32,
}

impl Elements {
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.fields as usize + self.words.len() - self.first_item as usize
    }

    #[inline(always)]
    pub fn fields(&self) -> &[u64] {
        self.words.get(..self.fields as usize).unwrap_or_default()
    }

    #[inline(always)]
    pub fn items(&self) -> &[u64] {
        self.words.get(self.first_item as usize..).unwrap_or_default()
    }

    #[inline(always)]
    pub fn get(&self, part: Part, position: usize) -> Option<u64> {
        self.words.get(self.offset(part, position)?).copied()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, part: Part, position: usize) -> Option<&mut u64> {
        let offset = self.offset(part, position)?;
        self.words.get_mut(offset)
    }

    #[inline(always)]
    fn offset(&self, part: Part, position: usize) -> Option<usize> {
        match part {
            Part::Fields => Some(position).filter(|&position| position < self.fields as usize),
            Part::Items => Some(self.first_item as usize + position),
        }
    }

    /// The first `fields` of `words` are the fields. If they are all, `unset` more may follow.
    #[inline(always)]
    pub fn fill(&mut self, words: impl ExactSizeIterator<Item = u64>, fields: usize, unset: usize) {
        self.words.clear();
        self.words.reserve_exact(words.len() + unset);
        self.words.extend(words);
        (0..unset).for_each(|_| self.words.push(0));
        self.fields = (fields + unset) as u32;
        self.first_item = self.fields;
    }

    /// Adds an item, if that needs no allocation.
    #[inline(always)]
    pub fn push_in_place(&mut self, fingerprint: u64) -> Option<()> {
        (self.words.len() < self.words.capacity()).then(|| self.words.push(fingerprint))
    }

    /// Keeps a small buffer for the next object.
    #[inline(always)]
    pub fn clear(&mut self) {
        const KEPT: usize = 32;
        if self.words.capacity() > KEPT {
            self.words = Vec::new();
        }
        self.words.clear();
        (self.fields, self.first_item) = (0, 0);
    }

    pub fn add_fields(&mut self, count: usize) {
        self.widen_gap(count.saturating_sub(self.gap()));
        self.words[self.fields as usize..][..count].fill(0);
        self.fields += count as u32;
    }

    fn gap(&self) -> usize {
        (self.first_item - self.fields) as usize
    }

    fn widen_gap(&mut self, by: usize) {
        let (first, length) = (self.first_item as usize, self.words.len());
        self.words.resize(length + by, 0);
        self.words.copy_within(first..length, first + by);
        self.first_item += by as u32;
    }

    /// Replaces `removed` items from `start`, moving whichever side of them is shorter.
    #[inline]
    pub fn splice(
        &mut self,
        start: usize,
        removed: usize,
        new: impl ExactSizeIterator<Item = u64>,
    ) {
        let (length, added) = (self.items().len(), new.len());
        if start + removed == length {
            self.words.truncate(self.first_item as usize + start);
            return self.words.extend(new);
        }
        if added != removed {
            self.resize_range(start, removed, added);
        }
        let range = &mut self.words[self.first_item as usize + start..];
        range.iter_mut().zip(new).for_each(|(logged, fingerprint)| *logged = fingerprint);
    }

    fn resize_range(&mut self, start: usize, removed: usize, added: usize) {
        let length = self.items().len();
        if start >= length - start - removed {
            let (end, at) = (self.words.len(), self.first_item as usize + start);
            self.words.resize(end.max(end + added - removed), 0);
            self.words.copy_within(at + removed..end, at + added);
            return self.words.truncate(end + added - removed);
        }
        if added > removed + self.gap() {
            self.widen_gap(added - removed + length / 2);
        }
        let (first, moved) = (self.first_item as usize, self.first_item as usize + removed - added);
        self.words.copy_within(first..first + start, moved);
        self.first_item = moved as u32;
        if self.gap() > 2 * length + 16 {
            self.words.drain(self.fields as usize..moved);
            self.first_item = self.fields;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_two_plain_vectors() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut elements, mut fields, mut items) = (Elements::default(), vec![1, 2], vec![3]);
        elements.fill([1, 2, 3].into_iter(), 2, 0);
        for _ in 0..5000 {
            if random.u8(..50) == 0 {
                elements.add_fields(2);
                fields.extend([0, 0]);
            }
            let start = random.usize(..=items.len());
            let removed = random.usize(..=(items.len() - start).min(4));
            let new = Vec::from_iter((0..random.u8(..5)).map(|_| random.u64(..)));
            elements.splice(start, removed, new.iter().copied());
            items.splice(start..start + removed, new);
            assert_eq!((elements.fields(), elements.items()), (&fields[..], &items[..]));
            assert_eq!(elements.size(), fields.len() + items.len());
            assert_eq!(elements.get(Part::Fields, fields.len()), None);
            assert_eq!(elements.get(Part::Items, start), items.get(start).copied());
        }
    }

    #[test]
    fn a_queue_does_not_grow_as_it_turns() {
        let mut elements = Elements::default();
        elements.fill((0..100u32).map(u64::from), 0, 0);
        for next in 100..10_000 {
            elements.splice(0, 1, [].into_iter());
            elements.splice(99, 0, [next].into_iter());
        }
        assert_eq!(elements.items(), Vec::from_iter(9900..10_000));
        assert!(elements.words.len() < 400);
    }
}
