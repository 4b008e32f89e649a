//! Objects that a lazy C iterator may change, as `map(items.append, source)` does. Loops and
//! unpacking run such an iterator with no call, so they are compared at each checkpoint.

use super::{Handle, Heap};
use crate::cpython::Obj;

const WATCHED: usize = 8;
/// The iterator's death goes unseen, so the watch ends once this many elements were compared.
const PATIENCE: usize = 1 << 16;

#[derive(Default)]
pub struct Haunted(Vec<(Handle, usize)>);

impl Heap {
    pub fn haunt(&mut self, object: Obj) {
        let Some(index) = self.find(object).filter(|&index| !self.entries[index].flags.frozen)
        else {
            return;
        };
        self.entries[index].flags.exposed = true;
        let (handle, haunted) = (self.handle(index), &mut self.haunted.0);
        haunted.retain(|(other, _)| other.id != handle.id);
        haunted.insert(0, (handle, PATIENCE));
        haunted.truncate(WATCHED);
    }

    /// Says whether any are left to watch.
    #[inline]
    pub fn check_haunted(&mut self) -> bool {
        if self.haunted.0.is_empty() {
            return false;
        }
        let mut haunted = std::mem::take(&mut self.haunted.0);
        haunted.retain_mut(|(handle, patience)| {
            let Some(index) = self.resolve(*handle) else { return false };
            let before = self.entries[index].size();
            let is_over = *patience < before || !self.check_within_budget(index);
            let entry = &mut self.entries[index];
            entry.flags.suspect |= is_over;
            *patience = if entry.size() == before {
                patience.saturating_sub(before + 64)
            } else {
                PATIENCE
            };
            !is_over
        });
        self.haunted.0 = haunted;
        !self.haunted.0.is_empty()
    }
}
