//! Tells an interpreter that measures recursion by the stack pointer where the stack is.

use super::global::GilCell;
use super::layout::layout;
use super::object::{read, write};
use super::symbols::symbols;
use super::{Thread, Unsupported, quietly};
use crate::sys::stack::StackRange;

/// How far into a thread's state its limits can be. 3.14.0's is larger than this.
const SEARCHED: usize = 864;

/// For 3.14.0, which has no function to set them: where a thread's state keeps the top of its
/// stack, its soft limit and its hard limit, and the margin between those two.
static FIELDS: GilCell<Option<(usize, usize)>> = GilCell::new(None);

pub(super) fn find() -> Result<(), Unsupported> {
    if !layout().measures_stack || symbols().protect_stack.is_some() {
        return Ok(());
    }
    let (thread, here) = (Thread::current().address(), crate::sys::stack::stack_pointer());
    let fields = (0..SEARCHED).step_by(size_of::<usize>()).find_map(|offset| {
        let [top, soft, hard]: [usize; 3] = read(thread + offset);
        let margin = soft.checked_sub(hard).filter(|margin| margin.is_power_of_two())?;
        (soft..top).contains(&here).then_some((offset, margin))
    });
    FIELDS.set(fields);
    fields.map(drop).ok_or(Unsupported::Layout("stack limits"))
}

impl Thread {
    /// # Safety
    /// `range` must be the stack that the thread goes on to use.
    pub unsafe fn announce_stack(self, StackRange { low, size }: StackRange) {
        if let Some(protect) = symbols().protect_stack {
            // SAFETY: the caller vouches for the range.
            quietly(|| unsafe { protect(self, low as *mut _, size) });
        } else if let Some((offset, margin)) = FIELDS.get() {
            write(self.address() + offset, [low + size, low + 2 * margin, low + margin]);
        }
    }
}
