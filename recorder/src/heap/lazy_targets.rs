//! Objects that a lazy C iterator may change, as `map(items.append, source)` does. Loops and
//! unpacking run such an iterator with no call, so they are compared at each checkpoint.

use super::{Handle, Heap};
use crate::cpython::Obj;

const WATCHED: usize = 8;
/// The iterator's death goes unseen, so the watch ends once this many elements were compared.
const PATIENCE: usize = 1 << 16;

#[derive(Default)]
pub struct LazyTargets(Vec<(Handle, usize)>);

impl Heap {
    pub fn watch_lazy_target(&mut self, object: Obj) {
        let Some(index) = self.find(object).filter(|&index| !self.entries[index].flags.frozen)
        else {
            return;
        };
        self.entries[index].flags.exposed = true;
        let (handle, lazy_targets) = (self.handle(index), &mut self.lazy_targets.0);
        lazy_targets.retain(|(other, _)| other.id != handle.id);
        lazy_targets.insert(0, (handle, PATIENCE));
        lazy_targets.truncate(WATCHED);
    }

    /// Says whether any are left to watch.
    #[inline]
    pub fn check_lazy_targets(&mut self) -> bool {
        if self.lazy_targets.0.is_empty() {
            return false;
        }
        let mut lazy_targets = std::mem::take(&mut self.lazy_targets.0);
        lazy_targets.retain_mut(|(handle, patience)| {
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
        self.lazy_targets.0 = lazy_targets;
        !self.lazy_targets.0.is_empty()
    }
}
