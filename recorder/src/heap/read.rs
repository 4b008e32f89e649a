//! Reads an object as the two arrays that `ttd_format::object` describes.

use std::ops::Range;

use ttd_format::object::{BYTEARRAY_BLOCK, Kind, class, field};

use super::describe::Describe;
use super::pandas::PandasTable;
use super::see::{Seen, Tag};
use super::shape::ShapeIndex;
use super::{FULL, Heap, Index, Reach};
use crate::cpython::array::Array;
use crate::cpython::{Class, Obj, Storage, known};

/// The most items kept of a container that the program reaches only through a library's object.
const LIBRARY_ITEMS: usize = 1000;

/// How many of an object's items are captured, and its true length if that is not all of them.
#[derive(Clone, Copy)]
pub struct Extent {
    pub items: usize,
    pub cut_from: Option<usize>,
}

impl Heap {
    #[inline(always)]
    pub(super) fn extent(&mut self, index: Index) -> Extent {
        let entry = &self.entries[index];
        match entry.kind {
            Kind::Instance => Extent { items: 0, cut_from: None },
            Kind::List | Kind::Tuple
                if entry.reach > 0 && entry.object.size() <= self.item_limit(entry.reach) =>
            {
                Extent { items: entry.object.size(), cut_from: None }
            }
            _ => self.extent_of_any(index),
        }
    }

    #[inline(always)]
    pub(super) fn item_limit(&self, reach: Reach) -> usize {
        if reach == FULL { self.limits.items } else { self.limits.items.min(LIBRARY_ITEMS) }
    }

    fn extent_of_any(&mut self, index: Index) -> Extent {
        let entry = &self.entries[index];
        let (object, limit) = (entry.object, self.item_limit(entry.reach));
        // A table has holes, so more slots than the limit are kept for it.
        let (length, items, kept, limit) = match entry.kind {
            _ if entry.reach == 0 => (0, 0, 0, 0),
            Kind::List | Kind::Tuple | Kind::Deque => (object.size(), object.size(), limit, limit),
            Kind::Dict => {
                let dict = object.expect_dict();
                (dict.length(), 2 * dict.slots(), 2 * limit, limit)
            }
            Kind::Set | Kind::FrozenSet => {
                let set = object.expect_set();
                (set.length(), set.slots(), 4 * limit, limit)
            }
            Kind::ByteArray => {
                let blocks = |bytes: usize| bytes.div_ceil(BYTEARRAY_BLOCK);
                (object.size(), blocks(object.size()), blocks(self.limits.text), self.limits.text)
            }
            Kind::Class => {
                let shape = self.shape_of(object.expect_class());
                (0, self.shapes[shape].labels.len() + self.shapes[shape].named_keys, 0, 0)
            }
            Kind::Other => return self.extent_of_elements(object),
            _ => (0, 0, 0, 0),
        };
        if length > limit && items > kept {
            Extent { items: kept, cut_from: Some(length) }
        } else {
            Extent { items, cut_from: None }
        }
    }

    fn extent_of_elements(&mut self, object: Obj) -> Extent {
        let (shape, limit) = (self.shape_of(object.class()), self.limits.items);
        let counts = match self.shapes[shape].describe {
            Describe::Array => Array::of(object).map(|array| {
                let items = array.readable_length().min(limit);
                (items, array.length() - items)
            }),
            Describe::PandasTable => {
                PandasTable::of(object, limit).map(|table| (table.cells(), table.lacking()))
            }
            _ => None,
        };
        let (items, lacking) = counts.unwrap_or_default();
        Extent { items, cut_from: (lacking > 0).then_some(items + lacking) }
    }

    fn read_elements(
        &mut self,
        object: Obj,
        range: Range<usize>,
        reach: Reach,
        out: &mut Vec<Seen>,
    ) {
        if let Some(array) = Array::of(object) {
            self.audit.spend(range.len() * array.element_cost().saturating_sub(1));
            out.extend(range.map(|position| self.see_element(array.get(position), reach)));
        } else if let Some(table) = PandasTable::of(object, self.limits.items) {
            self.audit.spend(table.cost());
            out.extend(range.map(|position| self.see_cell(&table, position, reach)));
        }
    }

    /// The reach of what a container holds.
    #[inline(always)]
    pub(super) fn item_reach(&self, index: Index) -> Reach {
        match self.entries[index].reach {
            FULL => FULL,
            reach => reach.saturating_sub(1),
        }
    }

    /// The reach of an object's `__dict__`, and that of its attributes.
    #[inline(always)]
    pub(super) fn attribute_reach(&self, index: Index, shape: ShapeIndex) -> (Reach, Reach) {
        let (shape, reach) = (&self.shapes[shape], self.entries[index].reach);
        if reach == FULL && (shape.own || shape.holds_data) {
            return (FULL, FULL);
        }
        let reach = reach.min(FULL - 1);
        (reach, reach.saturating_sub(1))
    }

    #[inline(always)]
    pub(super) fn read_items(&mut self, index: Index, range: Range<usize>, out: &mut Vec<Seen>) {
        if !range.is_empty() {
            self.read_some_items(index, range, out);
        }
    }

    fn read_some_items(&mut self, index: Index, range: Range<usize>, out: &mut Vec<Seen>) {
        let (object, reach) = (self.entries[index].object, self.item_reach(index));
        self.audit.spend(range.len());
        match self.kind(index) {
            Kind::Tuple
                if let &[key, value] = object.tuple()
                    && self.environment.may_name(key) =>
            {
                out.extend(range.map(|position| match position {
                    0 => self.see(key, reach),
                    _ => self.see_entry_value(index, position, [key, value], reach),
                }));
            }
            kind @ (Kind::List | Kind::Tuple) => {
                let items = if kind == Kind::List { object.list() } else { object.tuple() };
                out.extend(items[range].iter().map(
                    #[inline(always)]
                    |&item| self.see(item, reach),
                ));
            }
            Kind::Deque => object.deque_items(range, |item| out.push(self.see(item, reach))),
            Kind::Set | Kind::FrozenSet => {
                let set = object.expect_set();
                out.extend(range.map(|slot| self.see(set.member(slot), reach)))
            }
            Kind::Dict => {
                let mut position = range.start & !1;
                object.expect_dict().entries(
                    range.start / 2..range.end.div_ceil(2),
                    |key, value| {
                        let is_builtins = !key.is_null()
                            && key.is(known().str)
                            && key.chars().data == b"__builtins__";
                        if range.contains(&position) {
                            out.push(self.see(key, reach));
                        }
                        if range.contains(&(position + 1)) {
                            let reach = if is_builtins { 0 } else { reach };
                            out.push(self.see_entry_value(
                                index,
                                position + 1,
                                [key, value],
                                reach,
                            ));
                        }
                        position += 2;
                    },
                );
            }
            Kind::ByteArray => out.extend(range.map(|block| Seen::block(object, block))),
            Kind::Class => out.extend(
                range.map(|position| self.read_class_item(object.expect_class(), position)),
            ),
            Kind::Other => self.read_elements(object, range, reach, out),
            _ => {}
        }
    }

    fn read_class_item(&mut self, class: Class, position: usize) -> Seen {
        let shape = self.shape_of(class);
        let labels = &self.shapes[shape].labels;
        match (position, class.names()) {
            (class::NAME | class::QUALNAME, Some(names)) => {
                self.see_text(names[position], Tag::Str)
            }
            (class::MRO, _) => self.see(class.mro(), 1),
            _ => match labels.get(position) {
                Some(&label) => label,
                None => {
                    let slot = position - labels.len();
                    class.shared_keys().map_or(Seen::UNBOUND, |keys| self.see(keys.key(slot), 0))
                }
            },
        }
    }

    /// Reads the fields, less trailing unbound ones, and counts them all.
    pub(super) fn read_fields(
        &mut self,
        index: Index,
        extent: Extent,
        out: &mut Vec<Seen>,
    ) -> usize {
        let (object, kind) = (self.entries[index].object, self.kind(index));
        let class = self.class_entry(object.class());
        let (class, shape) = (self.entries[class].id, self.shape_at(class));
        out.push(Seen::plain(Tag::Object, class.0));
        if self.shapes[shape].is_bare_container && extent.cut_from.is_none() {
            self.audit.spend(1);
            return 1;
        }
        out.extend([Seen::UNBOUND, extent.cut_from.map_or(Seen::UNBOUND, Seen::int)]);
        let (dict_reach, reach) = self.attribute_reach(index, shape);
        match kind {
            Kind::Scalar => out[field::VALUE] = self.see_plain_value(object),
            Kind::Other if extent.cut_from.is_none() => {
                out[field::VALUE] = self.describe(object, self.shapes[shape].describe)
            }
            Kind::Class => {
                let shape = self.shape_of(object.expect_class());
                out[field::VALUE] = self.shapes[shape].style;
            }
            Kind::Cell if dict_reach > 0 => {
                out[field::VALUE] = self.see(object.cell_content(), reach)
            }
            Kind::Module => {
                if let Storage::Dict(dict) = object.storage() {
                    out[field::VALUE] = self.see(dict.named("__name__"), 0);
                }
            }
            _ => {}
        }
        if matches!(kind, Kind::Class | Kind::Module) {
            let namespace = self.own_namespace(index);
            out[field::DICT] = self.see_namespace(namespace, FULL);
            if let Some(class) = object.as_class().filter(|_| namespace.is_null()) {
                self.read_roles(class, out);
            }
        } else if dict_reach > 0 {
            self.watch_attributes(object.class(), shape);
            for member in 0..self.shapes[shape].members.len() {
                let member = self.shapes[shape].members[member];
                if member.is_computed() {
                    out.push(self.see_computed(object, member.name, reach));
                } else {
                    out.push(self.see(member.of(object), reach));
                }
            }
            match object.storage() {
                // pandas keeps its machinery there.
                _ if self.shapes[shape].describe == Describe::PandasTable => {}
                Storage::Nowhere => {}
                Storage::Dict(dict) => {
                    out[field::DICT] = self.see_namespace(dict.object(), dict_reach)
                }
                Storage::Inline(values) => {
                    let count = self.name_shared_keys(object.class(), shape);
                    out.extend((0..count).map(
                        #[inline(always)]
                        |slot| self.see(values.get(slot), reach),
                    ));
                }
            }
        }
        self.audit.spend(out.len());
        let width = out.len();
        while out.pop_if(|last| last.tag == Tag::Unbound).is_some() {}
        if kind == Kind::Instance { width } else { out.len() }
    }

    /// The dict of a class or module that the program defined, else null.
    pub(super) fn own_namespace(&mut self, index: Index) -> Obj {
        let object = self.entries[index].object;
        let dict = match (object.as_class(), object.storage()) {
            (Some(class), _) => {
                let shape = self.shape_of(class);
                class.dict().filter(|_| self.shapes[shape].own)
            }
            // A module's is known from running its code.
            (None, Storage::Dict(dict)) => Some(dict).filter(|dict| {
                self.find(dict.object()).is_some_and(|index| self.entries[index].reach == FULL)
            }),
            _ => None,
        };
        dict.map_or(Obj::NULL, |dict| dict.object())
    }

    /// Makes sure that the log names all of a class's shared keys, and counts them.
    #[inline]
    pub(super) fn name_shared_keys(&mut self, class: Class, shape: ShapeIndex) -> usize {
        let count = class.shared_keys().map_or(0, |keys| keys.count());
        let shape = &mut self.shapes[shape];
        if shape.named_keys < count {
            shape.named_keys = count;
            let entry = shape.entry;
            self.entries[entry].flags.comparable = false;
            self.enqueue(entry);
        }
        count
    }

    /// What an instance of a scalar's subclass is as its base type.
    fn see_plain_value(&mut self, object: Obj) -> Seen {
        let (class, known) = (object.class(), known());
        if class.inherits(known.int) {
            self.see_int(object)
        } else if class.inherits(known.float) {
            Seen::plain(Tag::Float, object.float().to_bits())
        } else if class.inherits(known.str) {
            self.see_text(object, Tag::Str)
        } else if class.inherits(known.bytes) {
            self.see_text(object, Tag::Bytes)
        } else {
            self.see_repr(object)
        }
    }

    /// Works out from the fields just read whether an object is worth comparing again.
    pub(super) fn classify(&mut self, index: Index, fields: &[Seen]) {
        let (object, kind) = (self.entries[index].object, self.kind(index));
        let (class, entry) = (object.class(), &mut self.entries[index]);
        let is_exact = !class.is_python_class();
        let has_dict = fields.get(field::DICT).is_some_and(|dict| dict.tag != Tag::Unbound);
        entry.flags.bare = fields.len() == 1 && class.has_no_attributes() && kind != Kind::Cell;
        entry.flags.refillable = object.is(known().tuple)
            && entry.reach > 0
            && !entry.elements.items().is_empty()
            && (entry.flags.refillable || object.references() > 1);
        let is_shallow = entry.reach == 0;
        self.entries[index].flags.frozen = match kind {
            _ if is_shallow => true,
            Kind::Class | Kind::Module => !has_dict,
            Kind::Tuple | Kind::FrozenSet => is_exact,
            Kind::Other => {
                let shape = self.shape_of(class);
                let shape = &self.shapes[shape];
                // These change with no sign from the code that does it, so need a last look.
                self.entries[index].flags.exposed |= shape.describe.can_change();
                is_exact
                    && !has_dict
                    && !shape.describe.can_change()
                    && (shape.describe != Describe::Not
                        || shape.members.is_empty() && class.has_no_attributes())
            }
            _ => false,
        };
    }
}
