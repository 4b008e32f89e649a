//! Which of a process's objects hold names: its classes, and its dicts of variables and attributes.

use rustc_hash::FxHashSet;
use ttd_format::object::field;
use ttd_format::trace::{ProcessInfo, Trace};
use ttd_format::{ObjectId, Part, Token, Value};

use crate::chunk_view::{ChunkView, each_token, with_chunk};
use crate::error::Result;
use crate::fields::Objects;
use crate::marks::Marks;

pub struct Namespaces<'a> {
    trace: &'a Trace,
    process: &'a ProcessInfo,
    classes: FxHashSet<ObjectId>,
    /// Finding them takes a pass over the process, which only a key that is a password calls for.
    dicts: Option<Marks<()>>,
}

impl<'a> Namespaces<'a> {
    pub fn new(trace: &'a Trace, process: &'a ProcessInfo) -> Self {
        Self { trace, process, classes: FxHashSet::default(), dicts: None }
    }

    /// Takes the next chunk's classes. A damaged directory could list more than it has room for.
    pub fn meet(&mut self, chunk: &ChunkView<'_>) -> Result<()> {
        let classes = &chunk.directory.classes;
        if !classes.is_empty() {
            self.classes.extend(classes.iter().take((chunk.events)()?.len()).map(ObjectId));
        }
        Ok(())
    }
}

impl Objects for Namespaces<'_> {
    fn is_class(&self, object: ObjectId) -> bool {
        self.classes.contains(&object)
    }

    fn is_namespace(&mut self, object: ObjectId) -> bool {
        self.dicts.get_or_insert_with(|| dicts(self.trace, self.process)).get(object).is_some()
    }
}

fn dicts(trace: &Trace, process: &ProcessInfo) -> Marks<()> {
    let (mut dicts, mut latest) = (Marks::default(), None);
    let mut note = |token: Token<'_>, values: &[(usize, Value)]| {
        let dict_from =
            |start: u32| field::DICT.checked_sub(start as usize).and_then(|at| values.get(at..=at));
        let namespaces = match token {
            Token::Call { .. } | Token::Frame { .. } => values.get(..2).or(Some(values)),
            Token::Snapshot { fields, .. } if fields as usize > field::DICT => dict_from(0),
            Token::Set { part: Part::Fields, index: start, .. }
            | Token::Splice { part: Part::Fields, start, .. } => dict_from(start),
            _ => None,
        };
        for &(_, value) in namespaces.unwrap_or_default() {
            if let Value::Object(dict) = value
                && latest.replace(dict) != Some(dict)
            {
                dicts.insert(dict, ());
            }
        }
    };
    for chunk in &process.chunks {
        // The copy meets the same damage and reports it. Meanwhile a key counts as a value.
        let _ = with_chunk(trace, chunk, |view| each_token((view.events)()?, &mut note));
    }
    dicts
}
