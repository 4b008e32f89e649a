//! Whether a value of one run equals one of another, and where it does not. Ids mean nothing.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::Kind;
use ttd_format::{ObjectId, label};

use super::noise::{are_equal_but_for_noise, without_addresses};
use crate::analysis::why::leads::Held;
use crate::analysis::why::sought::{Accessor, same};
use crate::error::{Error, Result};
use crate::render::{describe, has_style};
use crate::state::{Marks, ObjectView, State, View};
use crate::store::Value;
use crate::tools::diff::align::both;

/// Past these, values are not known to be equal.
const MAX_COMPARED: usize = 300_000;
const MAX_DEPTH: usize = 40;
/// The characters by which a key or a set's member is known.
const KEY_WIDTH: usize = 2000;

const FILES: [&str; 5] =
    ["TextIOWrapper", "BufferedReader", "BufferedWriter", "BufferedRandom", "FileIO"];

#[derive(Debug)]
pub enum Verdict {
    Same,
    /// What was recorded does not settle it.
    Unsure,
    Differs(Difference),
}

#[derive(Debug)]
pub struct Difference {
    /// From each value in to the parts that differ.
    pub paths: [Vec<Accessor>; 2],
    /// Those parts. One may be missing.
    pub parts: [Option<Value>; 2],
    pub kind: DifferenceKind,
    /// Other parts differ too. It is looked for only if there is source that reads the values.
    pub has_rivals: bool,
    relevance: Relevance,
}

/// Of the parts of an object that differ, the first of the most relevant stands for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Relevance {
    /// It looks like a time, or the like, which differs in any two runs.
    Noise,
    Order,
    Plain,
    /// The code that reads the object names it.
    Named,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DifferenceKind {
    Value,
    /// Arrays, tables or bytearrays, whose elements are no places.
    Elements,
    /// Sets, each with a member that the other lacks, if it has one.
    Members([Option<String>; 2]),
    SetOrder,
    /// Dicts, with the keys at which their orders first differ.
    KeyOrder([Value; 2]),
}

impl Difference {
    fn of_whole(values: [&Value; 2], kind: DifferenceKind) -> Self {
        let parts = values.map(|value| Some(value.clone()));
        let (paths, has_rivals) = Default::default();
        let whole = Self { paths, parts, kind, has_rivals, relevance: Relevance::Plain };
        if whole.is_order() { Self { relevance: Relevance::Order, ..whole } } else { whole }
    }

    /// Only `side` has this child.
    fn of_unmatched(side: usize, child: &KeyedChild<'_>) -> Self {
        let mut parts = [None, None];
        parts[side] = Some(child.value.clone());
        let paths = [0, 1].map(|_| vec![child.accessor.clone()]);
        let kind = DifferenceKind::Value;
        Self { paths, parts, kind, has_rivals: false, relevance: Relevance::Plain }
    }

    /// Whether the values themselves are containers, one with a part that the other lacks, or
    /// with other elements. No one store need account for that.
    pub fn is_unmatched_part(&self) -> bool {
        match self.kind {
            DifferenceKind::Members(_) | DifferenceKind::Elements => self.paths[0].is_empty(),
            _ => self.parts.contains(&None) && self.paths[0].len() == 1,
        }
    }

    /// A side's path, as far as it leads to something that both runs have.
    pub fn shared_path(&self, side: usize) -> &[Accessor] {
        let path = &self.paths[side];
        &path[..path.len().saturating_sub(self.parts.contains(&None).into())]
    }

    pub fn is_noise(&self) -> bool {
        self.relevance == Relevance::Noise
    }

    pub fn is_order(&self) -> bool {
        matches!(self.kind, DifferenceKind::SetOrder | DifferenceKind::KeyOrder(_))
    }
}

/// `reader` is the source that uses the values, or empty.
pub fn compare(values: [&Value; 2], states: [&State; 2], reader: &str) -> Result<Verdict> {
    let (names, met) = (names_in(reader), FxHashSet::default());
    Comparison { states, names, met, room: MAX_COMPARED }.values(values, 0)
}

/// As [`compare`], for values that the traces may lack.
pub fn compare_held(held: [Option<&Held>; 2], reader: &str) -> Result<Verdict> {
    let [Some(ours), Some(theirs)] = held else { return Ok(Verdict::Unsure) };
    compare([&ours.0, &theirs.0], [&ours.1, &theirs.1], reader)
}

/// The words of Python source that could name an attribute or a key.
fn names_in(source: &str) -> FxHashSet<&str> {
    let words = source.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with(|it: char| !it.is_ascii_digit())).collect()
}

struct Comparison<'a> {
    states: [&'a State; 2],
    names: FxHashSet<&'a str>,
    met: FxHashSet<[ObjectId; 2]>,
    room: usize,
}

/// An item, an entry or an attribute of an object.
struct KeyedChild<'a> {
    /// The text by which it is matched with a child of the other run's object.
    key: String,
    /// Otherwise equal keys may stand for different children, or different keys for one.
    is_key_exact: bool,
    accessor: Accessor,
    value: &'a Value,
}

impl KeyedChild<'_> {
    /// As source that reads it would name it.
    fn name(&self) -> Cow<'_, str> {
        match &self.accessor {
            Accessor::Attribute(name) => name.into(),
            Accessor::Key(key) if let Some(name) = key.as_name() => name,
            _ => self.key.as_str().into(),
        }
    }
}

/// The children of two objects, matched by their keys.
struct MatchedChildren<'c, 'v> {
    children: &'c [Vec<KeyedChild<'v>>; 2],
    indexes: [FxHashMap<&'c str, usize>; 2],
    /// What only one has proves nothing if the other is cut short, or its keys are not exact.
    is_whole: bool,
}

impl<'c, 'v> MatchedChildren<'c, 'v> {
    fn new(children: &'c [Vec<KeyedChild<'v>>; 2], is_cut: bool) -> Self {
        let indexes = children.each_ref().map(|children| {
            children.iter().enumerate().map(|(index, it)| (it.key.as_str(), index)).collect()
        });
        let is_whole = !is_cut && children.iter().flatten().all(|it| it.is_key_exact);
        Self { children, indexes, is_whole }
    }

    fn pairs(&self) -> impl Iterator<Item = [&'c KeyedChild<'v>; 2]> {
        let exact = self.children[0].iter().filter(|it| it.is_key_exact);
        exact.filter_map(|ours| Some([ours, &self.children[1][*self.indexes[1].get(&*ours.key)?]]))
    }

    /// The first child of each that the other is known to lack.
    fn unmatched(&self) -> [Option<&'c KeyedChild<'v>>; 2] {
        [0, 1].map(|side| {
            let mut children = self.children[side].iter();
            children.find(|it| self.is_whole && !self.indexes[1 - side].contains_key(&*it.key))
        })
    }

    fn count_unmatched(&self) -> usize {
        self.children[0].len() + self.children[1].len() - 2 * self.pairs().count()
    }

    /// The first children that are at one position and are known to have different keys.
    fn reordered(&self) -> Option<(&'c KeyedChild<'v>, &'c KeyedChild<'v>)> {
        let mut pairs = self.children[0].iter().zip(&self.children[1]);
        pairs.find(|(ours, theirs)| self.is_whole && ours.key != theirs.key)
    }

    fn verdict_if_equal(&self) -> Verdict {
        if self.is_whole { Verdict::Same } else { Verdict::Unsure }
    }

    fn as_sets(&self, values: [&Value; 2]) -> Verdict {
        match (self.unmatched(), self.reordered()) {
            ([None, None], None) => self.verdict_if_equal(),
            ([None, None], Some(_)) => differs(values, DifferenceKind::SetOrder),
            (unmatched, _) => {
                let keys = unmatched.map(|child| child.map(|it| it.key.clone()));
                let whole = Difference::of_whole(values, DifferenceKind::Members(keys));
                // One member in the place of another is one difference.
                let has_rivals = self.count_unmatched() > unmatched.iter().flatten().count();
                Verdict::Differs(Difference { has_rivals, ..whole })
            }
        }
    }

    fn key_order(&self) -> Option<DifferenceKind> {
        match self.reordered().map(|(ours, theirs)| (&ours.accessor, &theirs.accessor))? {
            (Accessor::Key(ours), Accessor::Key(theirs)) => {
                Some(DifferenceKind::KeyOrder([ours.clone(), theirs.clone()]))
            }
            _ => None,
        }
    }
}

fn differs(values: [&Value; 2], kind: DifferenceKind) -> Verdict {
    Verdict::Differs(Difference::of_whole(values, kind))
}

/// A value that may be stale proves nothing, and one that is not whole proves only a difference.
fn qualified(verdict: Verdict, marks: Marks) -> Verdict {
    match verdict {
        _ if marks.uncertain => Verdict::Unsure,
        Verdict::Same if !marks.is_exact() => Verdict::Unsure,
        verdict => verdict,
    }
}

/// With `is_cut`, a text may be only the start of the real one.
fn plain_values_agree(ours: &Value, theirs: &Value, is_cut: bool) -> bool {
    match (ours, theirs) {
        (Value::Described(ours), Value::Described(theirs)) => {
            without_addresses(&ours.repr) == without_addresses(&theirs.repr)
        }
        (Value::Str(a), Value::Str(b)) | (Value::Bytes(a), Value::Bytes(b)) => {
            a == b || (is_cut && (a.starts_with(b) || b.starts_with(a)))
        }
        _ => same(ours, theirs),
    }
}

pub fn have_different_lengths(views: [&ObjectView; 2]) -> bool {
    matches!(views.map(ObjectView::length), [Some(ours), Some(theirs)] if ours != theirs)
}

/// For the items of a `bytearray` or an array, which are not children. `None` if they agree.
fn compare_raw_items(values: [&Value; 2], views: [&ObjectView; 2]) -> Option<Verdict> {
    let [ours, theirs] = views.map(|view| &view.object.items);
    let is_plain = |value: &Value| value.as_object().is_none() && !value.is_redacted();
    if !ours.iter().chain(theirs).all(is_plain) {
        return Some(Verdict::Unsure);
    }
    let is_different = ours.iter().zip(theirs).any(|(ours, theirs)| !same(ours, theirs));
    (is_different || have_different_lengths(views))
        .then(|| differs(values, DifferenceKind::Elements))
}

fn is_set(view: &ObjectView) -> bool {
    matches!(view.kind(), Kind::Set | Kind::FrozenSet)
}

/// Whether it is a class, a module or a function, which is known by its name.
fn is_code(view: &ObjectView) -> bool {
    matches!(view.kind(), Kind::Class | Kind::Module) || view.attr("__qualname__").is_some()
}

/// Whether it is a point in time or a UUID.
fn has_noisy_type(view: &View) -> bool {
    let is_standard = match view {
        View::Plain(value, _) => matches!(value, Value::Described(_)),
        View::Object(object) => has_style(object),
    };
    is_standard && matches!(&*view.type_name(), "datetime" | "time" | "UUID")
}

impl Comparison<'_> {
    fn values(&mut self, values: [&Value; 2], depth: usize) -> Result<Verdict> {
        if self.room == 0 || depth > MAX_DEPTH {
            return Ok(Verdict::Unsure);
        }
        self.room -= 1;
        let views = both(|side| self.states[side].view(values[side]))?;
        let marks = views[0].marks().or(views[1].marks());
        let types = views.each_ref().map(View::type_name);
        let verdict = match &views {
            _ if !views.iter().all(View::has_known_type) => Verdict::Unsure,
            _ if types[0] != types[1] => return Ok(differs(values, DifferenceKind::Value)),
            _ if marks.redacted => Verdict::Unsure,
            [View::Object(ours), View::Object(theirs)] => {
                if !self.met.insert([ours.id, theirs.id]) {
                    return Ok(Verdict::Same);
                }
                match self.have_one_description([ours, theirs])? {
                    // The name of a file says nothing of what it holds.
                    _ if FILES.contains(&&*types[0]) => Verdict::Unsure,
                    true if is_code(ours) => return Ok(Verdict::Same),
                    true => self.objects(values, [ours, theirs], depth)?,
                    false => differs(values, DifferenceKind::Value),
                }
            }
            [View::Plain(Value::Foreign(_), _), _] | [_, View::Plain(Value::Foreign(_), _)] => {
                Verdict::Unsure
            }
            [View::Plain(ours, _), View::Plain(theirs, _)] => {
                if let (Value::Str(a), Value::Str(b)) | (Value::Bytes(a), Value::Bytes(b)) =
                    (ours, theirs)
                {
                    self.room = self.room.saturating_sub(a.len().max(b.len()) / 256);
                }
                match plain_values_agree(ours, theirs, marks.omitted.is_some()) {
                    true => Verdict::Same,
                    false => differs(values, DifferenceKind::Value),
                }
            }
            _ => Verdict::Unsure,
        };
        Ok(qualified(verdict, marks))
    }

    /// True as well of two objects that have none.
    fn have_one_description(&self, views: [&ObjectView; 2]) -> Result<bool> {
        let texts = both(|side| describe(self.states[side], views[side]))?;
        let [ours, theirs] = texts.each_ref().map(|it| it.as_deref().map(without_addresses));
        Ok(ours == theirs)
    }

    fn objects(
        &mut self,
        values: [&Value; 2],
        views: [&ObjectView; 2],
        depth: usize,
    ) -> Result<Verdict> {
        let size = views[0].object.items.len().max(views[1].object.items.len());
        let Some(room) = self.room.checked_sub(size / 2) else { return Ok(Verdict::Unsure) };
        self.room = room;
        match views[0].kind() {
            Kind::Scalar | Kind::Cell => {
                return Ok(match self.values(views.map(ObjectView::value), depth + 1)? {
                    Verdict::Differs(_) => differs(values, DifferenceKind::Value),
                    verdict => verdict,
                });
            }
            Kind::ByteArray | Kind::Other
                if let Some(verdict) = compare_raw_items(values, views) =>
            {
                return Ok(verdict);
            }
            _ => {}
        }
        let children = both(|side| self.children(side, views[side]))?;
        let is_cut = views.iter().any(|view| view.marks.omitted.is_some());
        let matched = MatchedChildren::new(&children, is_cut);
        if is_set(views[0]) {
            return Ok(matched.as_sets(values));
        }
        let unmatched = matched.unmatched();
        if let Some((side, child)) = (0..2).find_map(|side| Some((side, unmatched[side]?))) {
            let mut difference = Difference::of_unmatched(side, child);
            difference.has_rivals = !self.names.is_empty()
                && self.differ_beside_unmatched(&matched, views[0].has_items(), depth)?;
            return Ok(Verdict::Differs(difference));
        }
        let shape = match have_different_lengths(views) {
            true => Some(DifferenceKind::Value),
            false => matched.key_order(),
        };
        let verdict = shape.map_or_else(|| matched.verdict_if_equal(), |it| differs(values, it));
        self.most_relevant_child(&matched, verdict, depth)
    }

    /// Whether there is more to it than one entry, or one run of items, that only one object has.
    fn differ_beside_unmatched(
        &mut self,
        matched: &MatchedChildren<'_, '_>,
        is_sequence: bool,
        depth: usize,
    ) -> Result<bool> {
        let mut count_alike = |pairs: &mut dyn Iterator<Item = [&KeyedChild<'_>; 2]>| {
            let mut count = 0;
            for pair in pairs {
                match self.values(pair.map(|it| it.value), depth + 1)? {
                    Verdict::Differs(_) => break,
                    _ => count += 1,
                }
            }
            Ok::<_, Error>(count)
        };
        let (shared, leading) = (matched.pairs().count(), count_alike(&mut matched.pairs())?);
        if !is_sequence {
            return Ok(leading < shared || matched.count_unmatched() > 1);
        }
        let [ours, theirs] = matched.children.each_ref().map(|it| it.iter().rev());
        let mut from_end = ours.zip(theirs).map(<[_; 2]>::from).take(shared - leading);
        Ok(leading + count_alike(&mut from_end)? < shared)
    }

    /// `verdict` is that on the objects' lengths and keys, which stands if no child says more.
    fn most_relevant_child(
        &mut self,
        matched: &MatchedChildren<'_, '_>,
        mut verdict: Verdict,
        depth: usize,
    ) -> Result<Verdict> {
        // A differing part says more than a differing length does.
        let mut best = matches!(&verdict, Verdict::Differs(_)).then_some(Relevance::Order);
        // That of the most relevant part that was passed over.
        let mut rival = None;
        for [ours, theirs] in matched.pairs() {
            match (self.values([ours.value, theirs.value], depth + 1)?, &verdict) {
                (Verdict::Differs(mut inner), earlier) => {
                    inner.relevance = self.relevance(ours, &inner)?;
                    inner.paths[0].insert(0, ours.accessor.clone());
                    inner.paths[1].insert(0, theirs.accessor.clone());
                    if Some(inner.relevance) > best {
                        if matches!(earlier, Verdict::Differs(it) if !it.paths[0].is_empty()) {
                            rival = best;
                        }
                        (best, verdict) = (Some(inner.relevance), Verdict::Differs(inner));
                    } else {
                        rival = rival.max(Some(inner.relevance));
                    }
                }
                (Verdict::Unsure, Verdict::Same) => verdict = Verdict::Unsure,
                _ => {}
            }
            let is_settled = match self.names.is_empty() {
                true => best == Some(Relevance::Plain),
                false => best == Some(Relevance::Named) && rival > Some(Relevance::Noise),
            };
            if is_settled {
                break;
            }
        }
        if let Verdict::Differs(difference) = &mut verdict {
            // A time or the like is no rival to a part that the source names.
            let harmless = (best == Some(Relevance::Named)).then_some(Relevance::Noise);
            difference.has_rivals |= rival > harmless || self.room == 0;
        }
        Ok(verdict)
    }

    /// Of a difference in `child`. One that lies deeper keeps the relevance that it has.
    fn relevance(&self, child: &KeyedChild<'_>, difference: &Difference) -> Result<Relevance> {
        let ([], [Some(ours), Some(theirs)]) = (&difference.paths[0][..], &difference.parts) else {
            return Ok(difference.relevance);
        };
        Ok(if difference.is_order() {
            Relevance::Order
        } else if self.names.contains(&*child.name()) {
            Relevance::Named
        } else if self.differ_by_noise([ours, theirs])? {
            Relevance::Noise
        } else {
            Relevance::Plain
        })
    }

    fn differ_by_noise(&self, values: [&Value; 2]) -> Result<bool> {
        let views = both(|side| self.states[side].view(values[side]))?;
        if views.iter().all(has_noisy_type) && views[0].type_name() == views[1].type_name() {
            return Ok(true);
        }
        let [ours, theirs] = both(|side| self.states[side].render(values[side], KEY_WIDTH))?;
        Ok(ours != theirs && are_equal_but_for_noise(ours.as_bytes(), theirs.as_bytes()))
    }

    fn children<'v>(&mut self, side: usize, view: &'v ObjectView) -> Result<Vec<KeyedChild<'v>>> {
        let mut children = Vec::new();
        let mut add = |(key, is_key_exact), accessor, value| {
            children.push(KeyedChild { key, is_key_exact, accessor, value });
        };
        for (index, item) in view.items().enumerate() {
            let key = if is_set(view) { self.key(side, item)? } else { (index.to_string(), true) };
            add(key, Accessor::Index(index), item);
        }
        for (key, value) in view.entries() {
            add(self.key(side, key)?, Accessor::Key(key.clone()), value);
        }
        let arguments = view.members().filter(|(name, _)| name == "args");
        for (name, value) in arguments.chain(view.attrs()) {
            let key = (format!(".{name}"), !label::is_in(name.as_bytes()));
            add(key, Accessor::Attribute(name.into()), value);
        }
        Ok(children)
    }

    /// The text that a dict's key or a set's member is matched by, and whether that is exact.
    fn key(&mut self, side: usize, value: &Value) -> Result<(String, bool)> {
        let rendering = self.states[side].rendering(value, KEY_WIDTH)?;
        let text = without_addresses(&rendering.text).into_owned();
        self.room = self.room.saturating_sub(text.len() / 64);
        if self.room == 0 {
            return Ok((String::new(), false));
        }
        // The names of classes and modules carry no marks, though a shared copy may label them.
        let is_exact = rendering.marks.is_exact()
            && rendering.text.len() < KEY_WIDTH
            && !label::is_in(text.as_bytes());
        Ok((text, is_exact))
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::state::Omitted;

    const ANY: [&Value; 2] = [&Value::None; 2];

    fn text(text: &str) -> Value {
        Value::Str(text.as_bytes().into())
    }

    /// An entry for each letter. A capital is a key that is not exact.
    fn entries(keys: &str) -> Vec<KeyedChild<'static>> {
        Vec::from_iter(keys.chars().map(|key| KeyedChild {
            key: key.into(),
            is_key_exact: key.is_lowercase(),
            accessor: Accessor::Key(text(&key.to_string())),
            value: &Value::None,
        }))
    }

    fn sets(keys: [&str; 2], is_cut: bool) -> Verdict {
        MatchedChildren::new(&keys.map(entries), is_cut).as_sets(ANY)
    }

    #[test]
    fn sets_differ_in_their_members_or_else_in_their_order() {
        assert_matches!(sets(["ab", "ab"], false), Verdict::Same);
        assert_matches!(sets(["ab", "ba"], false), Verdict::Differs(it) if it.is_order());
        let members = DifferenceKind::Members([None, Some("c".into())]);
        let extra = sets(["ab", "bca"], false);
        assert_matches!(extra, Verdict::Differs(it) if it.kind == members && it.is_unmatched_part());
    }

    #[test]
    fn a_missing_member_proves_nothing_beside_a_cut_or_an_inexact_key() {
        assert_matches!(sets(["ab", "a"], true), Verdict::Unsure);
        assert_matches!(sets(["ab", "aX"], false), Verdict::Unsure);
        assert_matches!(sets(["aX", "aX"], false), Verdict::Unsure);
    }

    #[test]
    fn entries_are_paired_by_their_exact_keys() {
        let children = ["abXc", "cXad"].map(entries);
        let matched = MatchedChildren::new(&children, false);
        let keys = matched.pairs().map(|[ours, theirs]| ours.key.clone() + &theirs.key);
        assert_eq!(Vec::from_iter(keys), ["aa", "cc"]);
    }

    #[test]
    fn the_order_of_keys_differs_from_the_first_that_moved() {
        let children = ["abc", "acb"].map(entries);
        let order = MatchedChildren::new(&children, false).key_order();
        assert_eq!(order, Some(DifferenceKind::KeyOrder([text("b"), text("c")])));
    }

    #[test]
    fn only_the_container_of_an_unmatched_part_is_shared() {
        let mut difference = Difference::of_unmatched(1, &entries("a")[0]);
        assert!(difference.is_unmatched_part());
        difference.paths.iter_mut().for_each(|path| path.insert(0, Accessor::Index(3)));
        assert!(!difference.is_unmatched_part());
        assert_eq!(difference.shared_path(0), [Accessor::Index(3)]);
    }

    #[test]
    fn a_cut_value_can_differ_and_an_uncertain_one_cannot() {
        let cut = Marks { omitted: Some(Omitted::Count(1)), ..Marks::default() };
        let different = || differs(ANY, DifferenceKind::Value);
        assert_matches!(qualified(different(), cut), Verdict::Differs(_));
        assert_matches!(qualified(Verdict::Same, cut), Verdict::Unsure);
        assert_matches!(qualified(different(), Marks::doubted(true)), Verdict::Unsure);
    }

    #[test]
    fn a_cut_text_agrees_with_any_that_it_starts() {
        assert!(plain_values_agree(&text("abc"), &text("ab"), true));
        assert!(!plain_values_agree(&text("abc"), &text("ab"), false));
        assert!(!plain_values_agree(&text("abc"), &text("ax"), true));
    }

    #[test]
    fn source_names_attributes_and_keys_but_not_indexes() {
        let names = names_in("row['unit_price'] * rows[10].qty2");
        assert_eq!(names, FxHashSet::from_iter(["row", "unit_price", "rows", "qty2"]));
    }
}
