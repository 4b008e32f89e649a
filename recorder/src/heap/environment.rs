//! Keeps the environment out of the log, however the program or a library copies it.
//!
//! A mapping's entry whose name and value are those of a variable gets a label for its value.

use rustc_hash::FxHashMap;
use ttd_format::object::Kind;

use super::fingerprint::hash;
use super::{FULL, Heap, Index, Reach, Seen, Tag};
use crate::cpython::{Chars, Obj, known};

/// A namespace that has this many tenths of the environment is a copy of it.
const TENTHS_IN_COPY: usize = 9;

/// Every value that each variable has had, since a copy may be older than a change.
pub struct Environment {
    is_left_out: bool,
    /// By a name's first byte, a bit for its length. It spares other keys a lookup.
    lengths: Box<[u64; 256]>,
    has_non_ascii_name: bool,
    /// By name and hash of the value. The numbers count from 1.
    numbers: FxHashMap<Box<[u8]>, FxHashMap<u64, u32>>,
    count: u32,
    /// The variables up to this number were there when the recording started.
    initial: u32,
}

#[inline(always)]
fn text_of(object: &Obj) -> Option<Chars<'_>> {
    match object.non_null()?.class() {
        class if class == known().str => Some(object.chars()),
        class if class == known().bytes => Some(Chars::verbatim(object.bytes())),
        _ => None,
    }
}

/// Tries the bytes that a text may have been decoded from: WSGI reads them as Latin-1.
fn find_by_bytes<T>(object: Obj, find: impl Fn(&[u8]) -> Option<T>) -> Option<T> {
    let text = text_of(&object)?;
    let as_latin_1 = (text.width == 1).then(|| find(text.data)).flatten();
    if as_latin_1.is_some() || text.verbatim {
        return as_latin_1;
    }
    find(object.path()?.as_os_str().as_encoded_bytes())
}

impl Environment {
    /// It matches no entry.
    pub fn kept() -> Self {
        Self {
            is_left_out: false,
            lengths: Box::new([0; 256]),
            has_non_ascii_name: false,
            numbers: FxHashMap::default(),
            count: 0,
            initial: 0,
        }
    }

    /// This process's. One that `has_run` may hold copies from before it changed a variable.
    pub fn left_out(has_run: bool) -> Self {
        let mut environment = Self { is_left_out: true, ..Self::kept() };
        environment.add(&ttd_format::meta::environment());
        environment.initial = environment.count;
        if has_run {
            environment.add(&crate::sys::process::environment_at_start());
        }
        environment
    }

    /// `variables` is as [`ttd_format::meta::environment`] gives it.
    pub fn add(&mut self, variables: &[u8]) {
        for variable in variables.split(|&byte| byte == 0).filter(|_| self.is_left_out) {
            let Some(equals @ 1..) = variable.iter().position(|&byte| byte == b'=') else {
                continue;
            };
            let (name, value) = (&variable[..equals], &variable[equals + 1..]);
            self.lengths[usize::from(name[0])] |= 1 << (name.len() % 64);
            self.has_non_ascii_name |= !name.is_ascii();
            let values = self.numbers.entry(name.into()).or_default();
            values.entry(hash(Chars::verbatim(value))).or_insert_with(|| {
                self.count += 1;
                self.count
            });
        }
    }

    /// False for nearly all that is no variable's name. `key` may be null.
    #[inline(always)]
    pub(super) fn may_name(&self, key: Obj) -> bool {
        text_of(&key).is_some_and(|text| match (text.verbatim, text.data) {
            (true, [first, ..]) => {
                self.lengths[usize::from(*first)] >> (text.data.len() % 64) & 1 != 0
            }
            _ => self.has_non_ascii_name,
        })
    }

    /// The number of the variable that has had this name and value. Either may be null.
    #[inline(never)]
    pub(super) fn number(&self, key: Obj, value: Obj) -> Option<u32> {
        text_of(&value)?;
        let values = find_by_bytes(key, |name| self.numbers.get(name))?;
        find_by_bytes(value, |value| values.get(&hash(Chars::verbatim(value))).copied())
    }

    fn is_copied_in(&self, namespace: Obj) -> bool {
        let (dict, mut held) = (namespace.expect_dict(), 0);
        dict.entries(0..dict.slots(), |key, value| {
            let number = self.may_name(key).then(|| self.number(key, value)).flatten();
            held += usize::from(number.is_some_and(|number| number <= self.initial));
        });
        held > 0 && 10 * held >= TENTHS_IN_COPY * self.initial as usize
    }
}

impl Heap {
    /// Sees a dict whose entries are variables or attributes, which the program has taken out of
    /// the environment if they match it.
    #[inline(always)]
    pub fn see_namespace(&mut self, dict: Obj, reach: Reach) -> Seen {
        let seen = self.see(dict, reach);
        if let Some(index) = dict.non_null().and_then(|dict| self.find(dict)) {
            self.entries[index].flags.namespace = true;
        }
        seen
    }

    /// Sees the item at `position` of a dict or a pair, which follows `key`.
    #[inline(always)]
    pub(super) fn see_entry_value(
        &mut self,
        index: Index,
        position: usize,
        [key, value]: [Obj; 2],
        reach: Reach,
    ) -> Seen {
        let label =
            self.environment.may_name(key).then(|| self.label_of(index, position, key, value));
        label.flatten().unwrap_or_else(
            #[inline(always)]
            || self.see(value, reach),
        )
    }

    /// What the log is to have in place of an entry's value, if anything.
    #[cold]
    #[inline(never)]
    fn label_of(&mut self, index: Index, position: usize, key: Obj, value: Obj) -> Option<Seen> {
        let number = self.environment.number(key, value)?;
        let tag = if value.is(known().str) { Tag::StrVariable } else { Tag::BytesVariable };
        let label = Seen::plain(tag, number.into());
        // Seeing a long text would otherwise log it.
        let was_peeking = std::mem::replace(&mut self.peeking, true);
        let [name, plain] = [key, value].map(|text| self.see(text, 0).fingerprint());
        self.peeking = was_peeking;

        let entry = &self.entries[index];
        let (pairs, _) = entry.elements.items().as_chunks::<2>();
        let mut logged = pairs.get(position / 2).into_iter().chain(pairs);
        let is_left_out = match logged.find(|pair| pair[0] == name) {
            // An entry stays as it was logged, or it would read as a change.
            Some(&[_, logged]) if logged == label.fingerprint() => true,
            Some(&[_, logged]) if logged == plain => false,
            // A library's mapping may keep each entry as a pair.
            _ if entry.kind == Kind::Tuple => entry.reach < FULL,
            _ => !entry.flags.namespace || self.environment.is_copied_in(entry.object),
        };
        is_left_out.then_some(label)
    }
}
