//! Which asyncio task a frame runs in.

use ttd_format::Token;

use super::recorder::Recorder;
use super::stacks::Activation;
use crate::cpython::{Obj, context};
use crate::heap::{Heap, Seen};

impl Recorder {
    /// The running task if no recorded frame on the stack is in it yet, else null. A task is only
    /// ever entered from unrecorded code, so a direct call need not ask.
    #[inline(never)]
    pub fn task_entered(&mut self) -> Obj {
        let Some(task) = self.stacks.asyncio.running_task() else { return Obj::NULL };
        if self.stacks.current.frames.downwards().find_map(|frame| frame.task.non_null())
            == Some(task)
        {
            return Obj::NULL;
        }
        // Its snapshot must be written before the step.
        self.heap.see(task, 0);
        task
    }
}

impl Activation {
    /// Comes just before the token that pushes the frame.
    #[inline(always)]
    pub fn describe_task(&self, heap: &mut Heap) {
        if !self.task.is_null() {
            write_task(self.task, heap);
        }
    }
}

#[inline(never)]
fn write_task(task: Obj, heap: &mut Heap) {
    let name = context::task_name(task).map_or(Seen::NONE, |name| heap.see_str(name));
    let values = [heap.see(task, 0), name];
    heap.log.put(Token::Task);
    heap.write_all(&values);
}
