//! Whether a value of one run equals one of another, and where it does not. Ids mean nothing.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};
use ttd_format::object::Kind;
use ttd_format::{ObjectId, label};

use super::both;
use super::printed::steady;
use crate::analysis::why::sought::{Part, same};
use crate::error::Result;
use crate::render::describe;
use crate::state::{ObjectView, State, View};
use crate::store::Value;

/// Past these, values are not known to be equal.
const MAX_COMPARED: usize = 300_000;
const MAX_DEPTH: usize = 40;
/// The characters by which a key or a set's member is known.
const KEY_WIDTH: usize = 2000;

const FILES: [&str; 5] =
    ["TextIOWrapper", "BufferedReader", "BufferedWriter", "BufferedRandom", "FileIO"];

const NOISY: [&str; 3] = ["datetime.datetime(", "datetime.time(", "UUID("];

pub enum Verdict {
    Same,
    /// What was recorded does not settle it.
    Unsure,
    Differs(Difference),
}

pub struct Difference {
    /// From each value in to the parts that differ.
    pub paths: [Vec<Part>; 2],
    /// Those parts. One may be missing.
    pub parts: [Option<Value>; 2],
    pub nature: Nature,
    weight: Weight,
}

/// Of the parts of an object that differ, the first with the most weight stands for it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// It looks like a time, or the like, which differs in any two runs.
    Noise,
    Order,
    Plain,
    /// The code that reads the object names it.
    Named,
}

#[derive(Clone, PartialEq)]
pub enum Nature {
    Value,
    /// Sets, each with a member that the other lacks, if it has one.
    Members([Option<String>; 2]),
    SetOrder,
    /// Dicts, with the keys at which their orders first differ.
    KeyOrder([Value; 2]),
}

impl Difference {
    pub fn is_noise(&self) -> bool {
        self.weight == Weight::Noise
    }

    pub fn is_order(&self) -> bool {
        matches!(self.nature, Nature::SetOrder | Nature::KeyOrder(_))
    }
}

/// `reader` is the source that uses the values, or empty.
pub fn compare(values: [&Value; 2], states: [&State; 2], reader: &str) -> Result<Verdict> {
    let words = reader.split(|it: char| !it.is_alphanumeric() && it != '_');
    let names = words.filter(|word| word.starts_with(|it: char| !it.is_ascii_digit())).collect();
    Comparison { states, names, met: FxHashSet::default(), room: MAX_COMPARED }.values(values, 0)
}

pub fn without_addresses(text: &str) -> Cow<'_, str> {
    static ADDRESS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("0x[0-9a-f]{8,}").expect("valid"));
    if text.contains("0x") { ADDRESS.replace_all(text, "0x") } else { text.into() }
}

struct Comparison<'a> {
    states: [&'a State; 2],
    names: FxHashSet<&'a str>,
    met: FxHashSet<[ObjectId; 2]>,
    room: usize,
}

/// The parts of an object, each with the text that it is matched by.
type Parts<'a> = Vec<(String, Part, &'a Value)>;

fn differs(values: [&Value; 2], nature: Nature) -> Verdict {
    let parts = values.map(|value| Some(value.clone()));
    let mut difference =
        Difference { paths: Default::default(), parts, nature, weight: Weight::Plain };
    if difference.is_order() {
        difference.weight = Weight::Order;
    }
    Verdict::Differs(difference)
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
            _ if types.iter().any(|name| name == "?") => Verdict::Unsure,
            _ if types[0] != types[1] => return Ok(differs(values, Nature::Value)),
            _ if marks.redacted => Verdict::Unsure,
            [View::Object(ours), View::Object(theirs)] => {
                if !self.met.insert([ours.id, theirs.id]) {
                    return Ok(Verdict::Same);
                }
                let names = both(|side| describe(self.states[side], [ours, theirs][side]))?;
                let names = names.each_ref().map(|name| name.as_deref().map(without_addresses));
                let is_code = matches!(ours.kind(), Kind::Class | Kind::Module)
                    || ours.attr("__qualname__").is_some();
                match (names[0] == names[1], is_code) {
                    // The name of a file says nothing of what it holds.
                    _ if FILES.contains(&&*types[0]) => Verdict::Unsure,
                    (true, true) => return Ok(Verdict::Same),
                    (true, false) => self.objects(values, [ours, theirs], depth)?,
                    (false, _) => differs(values, Nature::Value),
                }
            }
            [View::Plain(Value::Foreign(_), _), _] | [_, View::Plain(Value::Foreign(_), _)] => {
                Verdict::Unsure
            }
            [View::Plain(ours, _), View::Plain(theirs, _)] => {
                let is_same = match (ours, theirs) {
                    (Value::Described(ours), Value::Described(theirs)) => {
                        without_addresses(&ours.repr) == without_addresses(&theirs.repr)
                    }
                    (Value::Str(a), Value::Str(b)) | (Value::Bytes(a), Value::Bytes(b)) => {
                        self.room = self.room.saturating_sub(a.len().max(b.len()) / 256);
                        a == b
                            || (marks.omitted.is_some() && (a.starts_with(b) || b.starts_with(a)))
                    }
                    _ => same(ours, theirs),
                };
                if is_same { Verdict::Same } else { differs(values, Nature::Value) }
            }
            _ => Verdict::Unsure,
        };
        Ok(match verdict {
            _ if marks.uncertain => Verdict::Unsure,
            Verdict::Same if !marks.is_exact() => Verdict::Unsure,
            verdict => verdict,
        })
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
                    Verdict::Differs(_) => differs(values, Nature::Value),
                    verdict => verdict,
                });
            }
            Kind::ByteArray | Kind::Other => {
                let [ours, theirs] = views.map(|view| &view.object.items);
                let is_plain = |value: &Value| value.as_object().is_none() && !value.is_redacted();
                if !ours.iter().chain(theirs).all(is_plain) {
                    return Ok(Verdict::Unsure);
                } else if ours.iter().zip(theirs).any(|(ours, theirs)| !same(ours, theirs))
                    || matches!(views.map(ObjectView::length), [Some(a), Some(b)] if a != b)
                {
                    return Ok(differs(values, Nature::Value));
                }
            }
            _ => {}
        }
        let parts = both(|side| self.parts(side, views[side]))?;
        // What only one has proves nothing if the other is cut short, or its keys are not exact.
        let is_whole = views.iter().all(|view| view.marks.omitted.is_none())
            && !parts.iter().flatten().any(|(key, ..)| is_marked(key));
        let positions = parts.each_ref().map(|parts| {
            FxHashMap::from_iter(parts.iter().enumerate().map(|(at, it)| (it.0.as_str(), at)))
        });
        let lone = [0, 1].map(|side| {
            parts[side].iter().find(|it| is_whole && !positions[1 - side].contains_key(&*it.0))
        });
        let moved = parts[0].iter().zip(&parts[1]).find(|(a, b)| is_whole && a.0 != b.0);
        let mut verdict = if is_whole { Verdict::Same } else { Verdict::Unsure };
        if matches!(views[0].kind(), Kind::Set | Kind::FrozenSet) {
            return Ok(match (lone, moved) {
                ([None, None], None) => verdict,
                ([None, None], Some(_)) => differs(values, Nature::SetOrder),
                _ => differs(values, Nature::Members(lone.map(|it| it.map(|it| it.0.clone())))),
            });
        }
        if let Some((side, (_, part, value))) = (0..2).find_map(|side| Some((side, lone[side]?))) {
            let mut parts = [None, None];
            parts[side] = Some((*value).clone());
            let paths = [vec![part.clone()], vec![part.clone()]];
            let (nature, weight) = (Nature::Value, Weight::Plain);
            return Ok(Verdict::Differs(Difference { paths, parts, nature, weight }));
        }
        if matches!(views.map(ObjectView::length), [Some(a), Some(b)] if a != b) {
            verdict = differs(values, Nature::Value);
        } else if let Some(((_, Part::Key(ours), _), (_, Part::Key(theirs), _))) = moved {
            verdict = differs(values, Nature::KeyOrder([ours.clone(), theirs.clone()]));
        }
        let most = if self.names.is_empty() { Weight::Plain } else { Weight::Named };
        // A differing part says more than a differing length does.
        let mut best = matches!(&verdict, Verdict::Differs(_)).then_some(Weight::Order);
        for (key, part, ours) in parts[0].iter().filter(|it| !is_marked(&it.0)) {
            let Some((_, other, theirs)) = positions[1].get(&**key).map(|&at| &parts[1][at]) else {
                continue;
            };
            match (self.values([ours, theirs], depth + 1)?, &verdict) {
                (Verdict::Differs(mut inner), _) => {
                    inner.weight = self.weigh(key, &inner)?;
                    inner.paths[0].insert(0, part.clone());
                    inner.paths[1].insert(0, other.clone());
                    if Some(inner.weight) > best {
                        (best, verdict) = (Some(inner.weight), Verdict::Differs(inner));
                    }
                }
                (Verdict::Unsure, Verdict::Same) => verdict = Verdict::Unsure,
                _ => {}
            }
            if best == Some(most) {
                break;
            }
        }
        Ok(verdict)
    }

    /// Of a difference that lies under `key`.
    fn weigh(&self, key: &str, difference: &Difference) -> Result<Weight> {
        let (true, [Some(ours), Some(theirs)]) =
            (difference.paths[0].is_empty(), &difference.parts)
        else {
            return Ok(difference.weight);
        };
        if difference.is_order() {
            return Ok(Weight::Order);
        } else if self.names.contains(key.trim_matches(['.', '\''])) {
            return Ok(Weight::Named);
        }
        let texts = both(|side| self.states[side].render([ours, theirs][side], KEY_WIDTH))?;
        let is_noise = NOISY.iter().any(|class| texts.iter().all(|it| it.starts_with(class)))
            || texts[0] != texts[1] && steady(texts[0].as_bytes()) == steady(texts[1].as_bytes());
        Ok(if is_noise { Weight::Noise } else { Weight::Plain })
    }

    fn parts<'v>(&mut self, side: usize, view: &'v ObjectView) -> Result<Parts<'v>> {
        let mut text = |value| {
            let text = without_addresses(&self.states[side].render(value, KEY_WIDTH)?).into_owned();
            self.room = self.room.saturating_sub(text.len() / 64);
            Ok::<_, crate::error::Error>(if self.room == 0 { "...".into() } else { text })
        };
        let (is_set, mut parts) = (matches!(view.kind(), Kind::Set | Kind::FrozenSet), Vec::new());
        for (index, item) in view.items().enumerate() {
            let key = if is_set { text(item)? } else { index.to_string() };
            parts.push((key, Part::Index(index), item));
        }
        for (key, value) in view.entries() {
            parts.push((text(key)?, Part::Key(key.clone()), value));
        }
        let arguments = view.members().filter(|(name, _)| name == "args");
        let attributes = arguments.chain(view.attrs());
        parts.extend(
            attributes.map(|it| (format!(".{}", it.0), Part::Attribute(it.0.into()), it.1)),
        );
        Ok(parts)
    }
}

/// Whether a rendering leaves something out, or doubts it.
fn is_marked(text: &str) -> bool {
    label::is_in(text.as_bytes())
        || text.ends_with("...")
        || text.len() >= KEY_WIDTH
        || text.contains("not recorded>")
        || text.contains("<uncertain>")
}
