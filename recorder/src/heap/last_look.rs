//! The last comparison of an object, as it dies.

use ttd_format::object::Kind;

use super::{Heap, Index};
use crate::cpython::Storage;

impl Heap {
    /// The last look at an object, before its contents go.
    #[inline(always)]
    fn finalise(&mut self, index: Index) {
        if self.needs_last_look(index) {
            if self.entries[index].flags.suspect || self.differs(index) {
                self.report_drift(index);
            }
            self.vouch_for(index);
            self.drain(false);
        }
    }

    /// The last look at an instance of a Python class, whose dict may be emptied before it dies.
    #[inline(always)]
    pub fn finalise_instance(&mut self, index: Index) {
        self.finalise(index);
        if let Storage::Dict(dict) = self.entries[index].object.storage()
            && let Some(dict) = self.find(dict.object())
        {
            self.finalise(dict);
        }
    }

    /// The collector is about to empty an unreachable object. It keeps its id, by which others
    /// that are unreachable still know it.
    pub fn mark_garbage(&mut self, index: Index) {
        if self.kind(index) == Kind::Class {
            // A class empties its dict before the dict is known to be dying.
            let namespace = self.own_namespace(index).non_null();
            namespace
                .and_then(|dict| self.find(dict))
                .into_iter()
                .for_each(|dict| self.mark_garbage(dict));
        } else if !self.entries[index].object.class().is_python_class() {
            self.finalise(index);
        } else if self.needs_last_look(index) {
            // Its attributes are gone by the time that it is reported dead.
            self.report_drift(index);
        }
        let flags = &mut self.entries[index].flags;
        (flags.frozen, flags.garbage) = (true, true);
    }

    #[inline(always)]
    fn needs_last_look(&self, index: Index) -> bool {
        let entry = &self.entries[index];
        let may_differ = entry.epoch != self.epoch || entry.flags.exposed || entry.flags.suspect;
        may_differ && !entry.flags.frozen && entry.horizon < self.log.steps
    }

    #[inline(always)]
    pub fn remove_dying(&mut self, index: Index) {
        if self.needs_last_look(index) || self.kind(index) == Kind::Class {
            self.mark_garbage(index);
        }
        self.remove(index);
    }

    /// Forgets an object whose memory may be gone.
    pub fn forget(&mut self, index: Index) {
        self.remove(index);
    }
}
