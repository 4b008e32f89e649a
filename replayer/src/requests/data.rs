//! A value as plain data: all of it and exact, or else a refusal.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::Serialize;
use ttd_format::ObjectId;
use ttd_format::object::Kind;

use crate::error::{Error, Refusal, Result, check_size};
use crate::eval::{Evaluated, Term};
use crate::render::access::Datum;
use crate::state::{Marks, State, View};
use crate::store::Value;

/// The containers are in one table, so that neither cycles nor depth trouble a JSON parser.
#[derive(Serialize)]
pub(super) struct Data {
    root: Datum,
    /// The type and content of each. A dict's content is key, value, key, value…
    containers: Vec<(&'static str, Vec<Datum>)>,
}

pub(super) fn of(state: &State, term: Term, uncertain: bool) -> Result<Data> {
    let (numbers, waiting) = Default::default();
    let mut walk = DataWalk { state, numbers, waiting, count: 0, size: 0 };
    walk.require_exact(&term, Marks::doubted(uncertain))?;
    let (root, mut containers) = (walk.datum(&term)?, Vec::new());
    while let Some((kind, content)) = walk.waiting.pop_front() {
        let content = content.iter().map(|term| walk.datum(term));
        containers.push((kind, content.collect::<Result<_>>()?));
    }
    Ok(Data { root, containers })
}

struct DataWalk<'a> {
    state: &'a State,
    numbers: FxHashMap<ObjectId, usize>,
    /// The containers that have a number and are not yet in the table.
    waiting: VecDeque<(&'static str, Vec<Term>)>,
    count: usize,
    size: usize,
}

impl DataWalk<'_> {
    fn datum(&mut self, term: &Term) -> Result<Datum> {
        self.spend(8)?;
        let id = term.as_object();
        if let Some(&number) = id.and_then(|id| self.numbers.get(&id)) {
            return Ok(Datum::Container(number));
        }
        let view = match (id, term) {
            (Some(id), _) => self.state.view(&Value::Object(id))?,
            (None, Term::Value(value)) => self.state.view(value)?,
            (None, Term::Container(container)) => {
                let slots = container.occupied().flat_map(|slot| slot..slot + container.stride());
                let content = slots.map(|slot| container.slot(slot)).collect();
                return Ok(self.container(None, container.type_name(), content));
            }
            _ => return self.refuse(Refusal::Unsupported, term, "has no plain form"),
        };
        let object = match view {
            View::Plain(value, marks) => {
                self.require_exact(term, marks)?;
                if let Value::Str(text) | Value::Bytes(text) = &value {
                    self.spend(text.len())?;
                } else if let Value::BigInt(number) = &value {
                    self.spend(number.bits() as usize / 4)?;
                }
                return Datum::scalar(&value).map_or_else(
                    || self.refuse(Refusal::Unsupported, term, "has no plain form"),
                    Ok,
                );
            }
            View::Object(object) => object,
        };
        let Some(kind) = object.container_base().or((object.kind() == Kind::Scalar).then_some(""))
        else {
            return self.refuse(Refusal::Unsupported, term, "has no plain form");
        };
        // A subclass's instance is its base's data, unless that would lose some of its state.
        if object.attrs().next().is_some() {
            return self.refuse(Refusal::Unsupported, term, "has attributes, and so no plain form");
        }
        self.require_exact(term, object.marks)?;
        let content = match object.kind() {
            Kind::Scalar if object.value().as_object().is_some() => {
                return self.refuse(Refusal::Unsupported, term, "has no plain form");
            }
            Kind::Scalar => return self.datum(&object.value().into()),
            Kind::ByteArray => vec![Value::Bytes(object.bytes().collect()).into()],
            Kind::Dict => object.entries().flat_map(|(k, v)| [k.into(), v.into()]).collect(),
            _ => object.items().map(Term::from).collect(),
        };
        Ok(self.container(id, kind, content))
    }

    fn container(&mut self, id: Option<ObjectId>, kind: &'static str, content: Vec<Term>) -> Datum {
        self.numbers.extend(id.map(|id| (id, self.count)));
        self.waiting.push_back((kind, content));
        self.count += 1;
        Datum::Container(self.count - 1)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.size += bytes;
        check_size(self.size, "this data")
    }

    fn require_exact(&self, term: &Term, marks: Marks) -> Result<()> {
        match marks {
            Marks { uncertain: true, .. } => self.refuse(Refusal::Uncertain, term, "is uncertain"),
            Marks { omitted: Some(_), .. } => {
                self.refuse(Refusal::NotRecorded, term, "was not recorded whole")
            }
            Marks { redacted: true, .. } => self.refuse(Refusal::Redacted, term, "is redacted"),
            _ => Ok(()),
        }
    }

    fn refuse<T>(&self, kind: Refusal, term: &Term, fault: &str) -> Result<T> {
        let text = Evaluated::of(term.clone(), false).render(self.state, 60)?;
        Err(Error::Refused(kind, format!("{text} {fault}")))
    }
}
