//! The recorded frames that are running or suspended, and their description in each chunk.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
use ttd_format::{FrameId, StrandId, Token};

use super::calls::Calling;
use super::linked_stack::{LinkedStack, Node};
use super::recorder::Recorder;
use super::suspended::Suspended;
use super::variables::Shadow;
use crate::cpython::context::Asyncio;
use crate::cpython::{Frame, Obj, Thread, known};
use crate::heap::pending::PendingChange;
use crate::heap::{FULL, Handle, Heap, Seen};
use crate::instrument::site::{Action, Call, Site, Source};
use crate::instrument::unit::Unit;
use crate::log::LineSteps;

/// A stack of fewer frames is not worth a chunk's early end.
const DEEP: usize = 64;

pub struct Activation {
    pub frame: Frame,
    /// The frame beneath it, recorded or not.
    pub caller: Frame,
    pub unit: &'static Unit,
    /// Where it failed, if it did so unseen. The unit may be gone by the time that is found.
    pub entry: u32,
    pub id: FrameId,
    /// The latest checkpoint.
    pub site: &'static Site,
    pub shadows: Vec<Shadow>,
    pub calling: Calling,
    pub pending: Option<PendingChange>,
    /// It has called unrecorded code since its latest checkpoint, with these objects.
    pub is_in_unrecorded: bool,
    pub exposed: Vec<Handle>,
    /// Unrecorded code gets control when it stops.
    pub serves_outside: bool,
    /// A suspended generator that is passing a `throw` on.
    pub is_delegating: bool,
    /// The instruction of the copy that raised the latest exception.
    pub raised_from: usize,
    pub described_in: u32,
    /// The asyncio task of which it is the outermost recorded frame, or null.
    pub task: Obj,
}

impl Activation {
    #[inline(always)]
    pub fn start(&mut self, frame: Frame, unit: &'static Unit) -> Option<()> {
        (self.frame, self.unit, self.entry) = (frame, unit, unit.entry);
        (self.site, self.calling) = (unit.sites.first()?, Calling::Nothing);
        Some(())
    }

    /// The instruction of the copy that is running.
    #[inline(always)]
    pub fn instruction(&self) -> usize {
        self.frame.instruction_in(self.unit.copy)
    }

    /// The instruction of the original that is running.
    #[inline(always)]
    pub fn position(&self) -> u32 {
        self.unit.origin(self.instruction())
    }

    /// A greenlet's frames are freed with its thread, and unrecorded ones may take their place.
    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.frame.code() == self.unit.copy
    }

    /// The silent site that it has got to at `instruction`, with the steps that the log lacks.
    #[inline(always)]
    pub fn silent_lines(&self, instruction: usize) -> Option<(&'static Site, &'static LineSteps)> {
        let site = self.site.has_silent_sequel.then(|| self.unit.site_before(instruction))?;
        Some((site, site.is_silent.then(|| site.arrival_from(self.site))??))
    }

    /// Whether it may have stored into a variable since its latest checkpoint, now that it is at
    /// `position` and `callee` is about to run.
    #[inline(always)]
    pub fn may_have_stored(&self, callee: Frame, position: u32) -> bool {
        let stores = &self.site.stores;
        let feeds_update = || stores.iter().any(|store| store.source != Source::Any);
        // A store can set off a finaliser.
        let may_finalise = || !stores.is_empty() && self.call_at(position).is_none();
        self.site.stores_early
            || if callee.is_generator() { feeds_update() } else { may_finalise() }
    }

    /// The call that is running at `position`, if that is what the latest checkpoint was for.
    #[inline(always)]
    pub fn call_at(&self, position: u32) -> Option<Call> {
        match self.site.action {
            Action::Call(call) if (self.site.at..=call.last).contains(&position) => Some(call),
            _ => None,
        }
    }

    #[inline(always)]
    fn variable(&self, slot: usize, is_fresh: bool) -> Obj {
        if is_fresh { self.unit.fresh_variable(self.frame, slot) } else { self.frame.slot(slot) }
    }

    /// Sees what a `Call` or `Frame` token lists.
    #[inline(always)]
    pub fn read_variables(&mut self, heap: &mut Heap, is_fresh: bool) -> Variables {
        let (frame, unit) = (self.frame, self.unit);
        let mut namespace = Seen::UNBOUND;
        if unit.flags & crate::cpython::CodeObj::OPTIMIZED == 0
            && ![frame.globals(), known().none].contains(&frame.namespace())
        {
            namespace = heap.see_namespace(frame.namespace(), FULL);
        }
        if self.shadows.len() < unit.slots {
            self.shadows.resize(unit.slots, Shadow::default());
        }
        let slots = if is_fresh { unit.listed_slots } else { unit.slots };
        for slot in 0..slots {
            let object = self.variable(slot, is_fresh);
            self.shadows[slot] = heap.see_afresh(object).into();
        }
        for shadow in &mut self.shadows[slots..unit.slots] {
            *shadow = Shadow::default();
        }
        Variables { globals: heap.see_namespace(frame.globals(), FULL), namespace, slots, is_fresh }
    }

    #[inline(always)]
    pub fn write_variables(&self, heap: &mut Heap, variables: Variables) {
        heap.write(variables.globals);
        heap.write(variables.namespace);
        for (slot, shadow) in self.shadows[..variables.slots].iter().enumerate() {
            heap.write(Seen::again(
                shadow.tag,
                shadow.word,
                self.variable(slot, variables.is_fresh),
            ));
        }
    }

    pub fn describe(&mut self, heap: &mut Heap) {
        let variables = self.read_variables(heap, false);
        let (frame, code, at) = (self.id, self.unit.id.get(), self.position());
        heap.log.put(Token::Frame { frame, code, at, count: variables.count() });
        self.write_variables(heap, variables);
        self.described_in = heap.log.chunk;
    }
}

/// A frame's namespaces as seen, and how many of its slots were: those are in its shadows.
#[derive(Clone, Copy)]
pub struct Variables {
    globals: Seen,
    namespace: Seen,
    slots: usize,
    is_fresh: bool,
}

impl Variables {
    #[inline(always)]
    pub fn count(&self) -> u32 {
        2 + self.slots as u32
    }
}

/// One stack: a thread's, or a greenlet's.
#[derive(Default)]
pub struct Strand {
    id: StrandId,
    pub thread: u32,
    pub frames: LinkedStack<Activation>,
    described_in: u32,
}

impl Strand {
    pub fn is_described(&self, heap: &Heap) -> bool {
        self.described_in == heap.log.chunk
    }
}

#[derive(Default)]
pub struct Stacks {
    pub current: Strand,
    /// The other strands that have frames, by the innermost one.
    parked: FxHashMap<Frame, Strand>,
    vacant_ids: Vec<StrandId>,
    next_id: u32,
    pub suspended: Suspended,
    pub spare: LinkedStack<Activation>,
    /// The runs of unrecorded frames that this chunk has listed, by hash.
    outsides: FxHashMap<u64, u32>,
    outsides_chunk: u32,
    /// Halfway up a stack whose description has lengthened this chunk.
    halfway: Option<Frame>,
    pub asyncio: Asyncio,
}

impl Stacks {
    #[inline(always)]
    pub fn top(&mut self) -> &mut Activation {
        self.current.frames.top().expect("a checkpoint has an activation")
    }

    #[inline(always)]
    pub fn suspend(&mut self, node: Box<Node<Activation>>) {
        if let Some(stale) = self.suspended.put(node) {
            self.spare.push(stale);
        }
    }

    pub fn is_parked(&self, frame: Frame) -> bool {
        self.has_parked() && self.parked.contains_key(&frame)
    }

    #[inline(always)]
    pub fn parked_top(&mut self, frame: Frame) -> Option<&mut Activation> {
        self.parked.get_mut(&frame)?.frames.top()
    }

    /// The frames of every strand.
    pub fn running(&mut self) -> impl Iterator<Item = &mut Activation> {
        let strands = std::iter::once(&mut self.current).chain(self.parked.values_mut());
        strands.flat_map(|strand| strand.frames.downwards())
    }

    #[inline(always)]
    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    /// How many references to an object the variables of the innermost frames hold.
    pub fn references_to(&mut self, object: Obj) -> u32 {
        const FRAMES: usize = 64;
        let live = self.running().take(FRAMES).filter(|activation| activation.is_live());
        live.map(|activation| activation.frame.references_to(object, activation.unit.slots)).sum()
    }

    pub fn is_idle_on(&self, thread: u32) -> bool {
        self.current.frames.is_empty() && self.current.thread == thread
    }

    /// Drops what refers to a heap that has been restarted.
    pub fn forget_heap(&mut self) {
        for activation in self.running() {
            activation.pending = None;
            activation.exposed.clear();
        }
    }

    /// Lists the unrecorded frames from `caller` down to the recorded frame `parent`.
    pub fn describe_outside(&mut self, heap: &mut Heap, caller: Frame, parent: Frame) {
        if caller == parent {
            return;
        }
        let frames = || caller.and_callers().take_while(move |&frame| frame != parent);
        let (mut hasher, mut count) = (FxBuildHasher.build_hasher(), 0);
        for frame in frames() {
            let code = frame.code();
            (code.object(), code.filename(), code.qualname(), frame.instruction())
                .hash(&mut hasher);
            count += 3;
        }
        if count == 0 {
            return;
        }
        if std::mem::replace(&mut self.outsides_chunk, heap.log.chunk) != heap.log.chunk {
            self.outsides.clear();
        }
        let next = self.outsides.len() as u32;
        let index = *self.outsides.entry(hasher.finish()).or_insert(next);
        if index != next {
            return heap.log.put(Token::OutsideAgain { index });
        }
        heap.with_scratch(|heap, values| {
            for frame in frames() {
                let code = frame.code();
                let line = Seen::int(code.line_of(frame.instruction()).max(0) as usize);
                values.extend([line, heap.see_str(code.qualname()), heap.see_str(code.filename())]);
            }
            values.reverse();
            heap.log.put(Token::Outside { count });
            heap.write_all(values);
        });
    }
}

impl Recorder {
    /// Makes current the parked strand whose innermost frame is `top`, or else a new one.
    pub fn switch_strand(&mut self, top: Option<Frame>, thread: u32) {
        self.pass_interrupted_lines();
        if let Some(pending) = self.stacks.current.frames.top().and_then(|top| top.pending.as_mut())
        {
            self.heap.interrupt(pending);
        }
        self.latest_steps.count(self.stacks.current.thread, self.heap.log.steps);
        let stacks = &mut self.stacks;
        let next = top.and_then(|top| stacks.parked.remove(&top)).unwrap_or_else(|| {
            let id = stacks.vacant_ids.pop().unwrap_or_else(|| {
                stacks.next_id += 1;
                StrandId(stacks.next_id)
            });
            Strand { id, thread, ..Strand::default() }
        });
        let previous = std::mem::replace(&mut stacks.current, next);
        if !previous.frames.is_empty() {
            stacks.parked.insert(self.top, previous);
        } else if previous.thread != 0 {
            stacks.vacant_ids.push(previous.id);
        }
        self.top = top.unwrap_or(Frame::NONE);
        // The strand that stops here may be in the middle of unrecorded code.
        self.note_unrecorded();
        if self.stacks.current.is_described(&self.heap) {
            self.heap.log.put(Token::Strand {
                strand: self.stacks.current.id,
                thread: self.stacks.current.thread,
            });
        }
    }

    /// An operator written in C may have let other threads run from a line with no checkpoint. Its
    /// step comes before theirs.
    fn pass_interrupted_lines(&mut self) {
        let (own, frame) = (self.stacks.current.thread, self.top);
        let may_wait =
            self.stacks.current.frames.top().is_some_and(|top| top.site.has_silent_sequel);
        // The frames of a thread that has ended cannot be read.
        let is_waiting = |thread: Thread| thread.number() == own && thread.frame() == frame;
        if may_wait && Thread::current().number() != own && Thread::all().any(is_waiting) {
            let log = &self.heap.log;
            let begun = (log.horizon() - log.steps) as u32;
            self.pass_silent_lines_to(frame.instruction());
            self.heap.log.begin_steps(begun);
        }
    }

    /// Makes the log ready for a step: snapshots are written, and the chunk knows the stack.
    #[inline(always)]
    pub fn settle(&mut self) {
        if self.heap.has_queue() {
            self.settle_slowly();
        }
    }

    #[inline(never)]
    fn settle_slowly(&mut self) {
        while self.heap.has_queue() {
            self.heap.drain(true);
            self.describe_strand();
        }
    }

    /// Starts the next chunk if it is time to. Nothing seen may be waiting to be written.
    #[inline(always)]
    pub fn turn_chunk(&mut self) {
        if self.heap.log.is_chunk_full() {
            self.start_chunk();
        }
    }

    #[cold]
    fn start_chunk(&mut self) {
        if self.heap.log.producer().is_closed() {
            return self.close();
        }
        self.heap.drain(false);
        self.heap.pack_surplus();
        if self.heap.is_fresh_due() {
            self.heap.start_fresh_chunk();
        } else {
            self.heap.tidy();
            self.heap.log.start_chunk(false);
            self.heap.renew_costly();
        }
        self.describe_strand();
    }

    /// Describes the current strand, unless this chunk has already.
    pub fn describe_strand(&mut self) {
        let (heap, strand) = (&mut self.heap, &mut self.stacks.current);
        if std::mem::replace(&mut strand.described_in, heap.log.chunk) == heap.log.chunk {
            return;
        }
        let started_at = heap.log.producer().written();
        heap.log.put(Token::Strand { strand: strand.id, thread: strand.thread });
        let (mut frames, mut parent) = (std::mem::take(&mut strand.frames), Frame::NONE);
        for activation in frames.downwards().collect::<Vec<_>>().into_iter().rev() {
            self.stacks.describe_outside(heap, activation.caller, parent);
            activation.describe(heap);
            activation.describe_task(heap);
            heap.log.put(Token::Push { frame: activation.id });
            if let Calling::Native { callee, logged: true } = activation.calling
                && activation.call_at(activation.position()).is_some()
            {
                heap.log.put(Token::Native);
                heap.write(self.callees.get(callee).name.unwrap_or(Seen::NONE));
            }
            parent = activation.frame;
        }
        if heap.log.allow_for_description(started_at) {
            let depth = frames.downwards().count();
            if let Some(halfway) = frames.downwards().nth(depth / 2).filter(|_| depth >= DEEP) {
                // That leads the next checkpoint in it to `end_chunk_if_unwound`.
                halfway.is_in_unrecorded = true;
                self.stacks.halfway = Some(halfway.frame);
            }
        }
        self.stacks.current.frames = frames;
    }

    /// A bounded trace keeps or drops a chunk whole. So the last steps of a run must not share one
    /// with a deep stack that has long been unwound.
    pub fn end_chunk_if_unwound(&mut self) {
        if self.stacks.halfway.take_if(|halfway| *halfway == self.top).is_some() {
            self.heap.log.end_chunk_soon();
        }
    }
}
