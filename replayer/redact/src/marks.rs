//! A map from objects to a few distinct marks, in little memory.
//!
//! A trace does not say when an object dies, so a mark can never be dropped, and a server marks
//! new objects with every request. Ids are dense and marks repeat, so each takes two bytes of a
//! page, and the pages that are not in use are compressed.

use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;

use rustc_hash::FxHashMap;
use ttd_format::ObjectId;
use ttd_format::trace::IdSet;

const PAGE_IDS: u64 = 2048;
const PAGE_BYTES: usize = PAGE_IDS as usize * size_of::<Code>();
const OPEN_PAGES: usize = 1024;

/// One more than a mark's place in the palette.
type Code = u16;
const UNMARKED: Code = 0;

enum Page {
    Open(Vec<u8>),
    Packed(Box<[u8]>),
}

pub struct Marks<T> {
    pages: BTreeMap<u64, Page>,
    /// The open pages, oldest first.
    open: VecDeque<u64>,
    palette: Vec<T>,
    codes: FxHashMap<T, Code>,
    /// Marks that have no place in the palette. They override the pages.
    rare: FxHashMap<ObjectId, T>,
    /// No id from this one on has a mark. Most of those asked about are newer.
    end: u64,
}

impl<T> Default for Marks<T> {
    fn default() -> Self {
        let (pages, open, palette, codes, rare, end) = Default::default();
        Self { pages, open, palette, codes, rare, end }
    }
}

impl<T: Clone + Eq + Hash> Marks<T> {
    #[inline]
    pub fn get(&mut self, object: ObjectId) -> Option<&T> {
        if object.0 >= self.end {
            return None;
        }
        let place = self.code(object).checked_sub(1)?;
        self.rare.get(&object).or(self.palette.get(usize::from(place)))
    }

    pub fn insert(&mut self, object: ObjectId, mark: T) {
        let code = match (self.codes.get(&mark), Code::try_from(self.palette.len() + 1)) {
            (Some(&code), _) => code,
            (None, Ok(code)) => {
                self.palette.push(mark.clone());
                *self.codes.entry(mark).or_insert(code)
            }
            (None, Err(_)) => return self.insert_rare(object, mark),
        };
        self.rare.remove(&object);
        *self.slot(object) = code.to_ne_bytes();
    }

    /// For a mark that is large, and that no other object is likely to have.
    pub fn insert_rare(&mut self, object: ObjectId, mark: T) {
        *self.slot(object) = Code::MAX.to_ne_bytes();
        self.rare.insert(object, mark);
    }

    /// Whether any object of the set has a mark.
    pub fn meets(&mut self, set: &IdSet) -> bool {
        set.runs().iter().any(|run| {
            let mut start = run.start;
            while let Some((&page, _)) = self.pages.range(start / PAGE_IDS..).next()
                && start < run.end
            {
                let end = (page * PAGE_IDS).saturating_add(PAGE_IDS).min(run.end);
                if (start.max(page * PAGE_IDS)..end).any(|id| self.code(ObjectId(id)) != UNMARKED) {
                    return true;
                }
                start = end;
            }
            false
        })
    }

    fn code(&mut self, object: ObjectId) -> Code {
        match self.pages.get(&(object.0 / PAGE_IDS)) {
            None => UNMARKED,
            Some(Page::Open(bytes)) => Code::from_ne_bytes(bytes.as_chunks().0[place(object)]),
            Some(Page::Packed(_)) => Code::from_ne_bytes(*self.slot(object)),
        }
    }

    fn slot(&mut self, object: ObjectId) -> &mut [u8; size_of::<Code>()] {
        self.end = self.end.max(object.0.saturating_add(1));
        let number = object.0 / PAGE_IDS;
        if !matches!(self.pages.get(&number), Some(Page::Open(_))) {
            self.open(number);
        }
        match self.pages.get_mut(&number) {
            Some(Page::Open(bytes)) => &mut bytes.as_chunks_mut().0[place(object)],
            _ => unreachable!("the page was just opened"),
        }
    }

    fn open(&mut self, number: u64) {
        const SOUND: &str = "zstd takes any page, and gives it back";
        if self.open.len() == OPEN_PAGES
            && let Some(page) = self.open.pop_front().and_then(|it| self.pages.get_mut(&it))
            && let Page::Open(bytes) = page
        {
            *page = Page::Packed(zstd::bulk::compress(bytes, 1).expect(SOUND)[..].into());
        }
        let bytes = match self.pages.get(&number) {
            Some(Page::Packed(packed)) => zstd::bulk::decompress(packed, PAGE_BYTES).expect(SOUND),
            _ => vec![0; PAGE_BYTES],
        };
        self.pages.insert(number, Page::Open(bytes));
        self.open.push_back(number);
    }
}

fn place(object: ObjectId) -> usize {
    (object.0 % PAGE_IDS) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_outlast_packing_and_a_full_palette() {
        let (mut marks, count) = (Marks::default(), u64::from(Code::MAX) + 10);
        let object = |number: u64| ObjectId(number * 41);
        (0..count).for_each(|number| marks.insert(object(number), number));
        marks.insert(object(count - 1), 0);
        assert!(matches!(marks.pages[&0], Page::Packed(_)));
        assert!(!marks.meets(&IdSet::from_iter(42..82)));
        assert!(marks.meets(&IdSet::from_iter(42..83)));
        assert_eq!(marks.get(ObjectId(1)), None);
        assert!((0..count - 1).all(|number| marks.get(object(number)) == Some(&number)));
        assert_eq!(marks.get(object(count - 1)), Some(&0));
    }
}
