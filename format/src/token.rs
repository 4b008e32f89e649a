//! The vocabulary of a recording.
//!
//! Some tokens are followed by [`Value`]s, as [`Token::values`] counts. The state at a step is
//! the result of all tokens up to and including the step's own; between steps it may be partial.
//! `at` and `from` are indexes of two-byte units in the original, uninstrumented bytecode.

use crate::object::Kind;
use crate::{CodeId, FrameId, ObjectId, Step, StrandId, TextId};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    /// An unbound variable, an unset attribute or a hole in a table.
    Unbound,
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// An integer past 64 bits, as Python's `hex` writes it.
    BigInt(TextId),
    /// UTF-8 in which each surrogate takes three bytes (Python's `surrogatepass`).
    Str(TextId),
    Bytes(TextId),
    /// The first `length` characters (or bytes) of a [`Kind::StrBuffer`] or
    /// [`Kind::BytesBuffer`]. What the buffer lacks of them was cut for size.
    Long {
        buffer: ObjectId,
        length: u64,
    },
    /// An immutable value such as a `Decimal`: its type's name and Python's own `repr`.
    Repr {
        class: TextId,
        repr: TextId,
    },
    /// An object that cannot be followed, of which only the type's name is known.
    Foreign {
        class: TextId,
    },
    Object(ObjectId),
}

/// Which of an object's two arrays a change applies to; see [`crate::object`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Fields,
    Items,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Why a process stopped writing. A process that was killed writes no ending.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    /// The interpreter shut down in order.
    Finished,
    /// `os._exit`.
    Exited,
    /// The recorder gave up and the program ran on.
    GaveUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    /// Step: the top frame is about to run the line of instruction `at`.
    Line {
        at: u32,
    },
    /// Step: a frame with the next frame id is pushed, at its code's entry, while its recorded
    /// caller is at `from`. Values: its variables, as for [`Token::Frame`].
    Call {
        code: CodeId,
        from: u32,
        count: u32,
    },
    /// Step (a `call`): a frame already described in this chunk is pushed and goes on at `at`.
    Resume {
        frame: FrameId,
        from: u32,
        at: u32,
    },
    /// Step: the top frame returns the value that follows, and is popped after the step.
    Return {
        at: u32,
    },
    /// Step (a `return`): as [`Token::Return`], but the frame may be resumed.
    Yield {
        at: u32,
    },
    /// Step (a `return`): an exception leaves the top frame, which is popped after the step.
    Unwind {
        at: u32,
    },
    /// Step: the exception that follows is raised in, or reaches, the top frame.
    Raise {
        at: u32,
    },

    /// Starts a chunk. Texts, frames and stacks are forgotten, and are described again before
    /// use. If `fresh`, all live objects are written again before the next step, so nothing from
    /// that step on depends on an earlier chunk.
    Chunk {
        first_step: Step,
        next_frame: FrameId,
        fresh: bool,
    },
    /// Makes `strand` the current stack. It is empty at its first mention in a chunk.
    /// Threads are numbered from 1.
    Strand {
        strand: StrandId,
        thread: u32,
    },
    /// Describes a frame without pushing it. Values: its globals (a dict), its namespace (a class
    /// body's, else unbound), then its slots in the order of [`crate::meta::Code::slots`], less
    /// trailing unbound ones. A cell slot holds a [`Kind::Cell`], or its plain value at the call.
    Frame {
        frame: FrameId,
        code: CodeId,
        at: u32,
        count: u32,
    },
    /// Pushes a described frame with no step: to rebuild a stack, or for a generator that passes
    /// a `throw` on to the one that it delegates to.
    Push {
        frame: FrameId,
    },
    /// Pops the top frame with no step.
    Pop,
    /// Unrecorded frames between the top frame and the next one pushed, outermost first.
    /// Values: file, qualified name and line of each.
    Outside {
        count: u32,
    },
    /// The same as this chunk's `index`th [`Token::Outside`].
    OutsideAgain {
        index: u32,
    },
    /// The top frame is calling the C function whose name follows, until its next step. `None`
    /// says that the call is over.
    Native,
    /// The next frame pushed, and those above it, run in an asyncio task. Values: the task
    /// object and its name.
    Task,

    /// A slot of the top frame takes the value that follows.
    Local {
        slot: u32,
    },
    /// A slot of the top frame, which holds an [`Value::Int`], grows by `delta` (wrapping).
    LocalAdd {
        slot: u32,
        delta: i64,
    },

    /// The whole of an object. Values: its fields, then its items. A `shallow` object has
    /// contents that were not captured.
    Snapshot {
        object: ObjectId,
        kind: Kind,
        shallow: bool,
        fields: u32,
        items: u32,
    },
    /// One element takes the value that follows; a short array is first padded with unbound.
    Set {
        object: ObjectId,
        part: Part,
        index: u32,
    },
    /// `removed` elements from `start` give way to the `count` values that follow.
    Splice {
        object: ObjectId,
        part: Part,
        start: u32,
        removed: u32,
        count: u32,
    },
    /// The object is uncertain from step `since` up to, but not including, the next step. The
    /// doubt is about the items from `start` up to `end`: a dict's other entries are certain,
    /// and so are its keys if the doubt is about one value.
    Drift {
        object: ObjectId,
        since: Step,
        start: u32,
        end: u32,
    },
    /// Every object has been compared with the log: no later drift reaches back past here.
    Swept,
    /// Unrecorded code ran and not everything was compared. Unless a [`Token::Swept`] comes
    /// later, all mutable objects are uncertain from the next step on.
    Unchecked,

    /// The program wrote the text or bytes that follow, during the step `ago` before the latest.
    /// Those in between are other threads'.
    Output {
        stream: Stream,
        ago: u64,
    },
    /// A mark on the latest step. Value: its name, or `None` for `breakpoint()`.
    Mark,
    /// The exception that follows ended the program.
    Uncaught,
    End {
        ending: Ending,
    },

    Value(Value),
    /// Defines the chunk's next text. It may stand between any two tokens in the shared buffer;
    /// a trace file stores texts apart.
    Text(&'a [u8]),
    /// A [`crate::meta::Announcement`] in MessagePack. Only in the shared buffer.
    Meta(&'a [u8]),
}

impl Token<'_> {
    pub fn is_step(&self) -> bool {
        matches!(
            self,
            Self::Line { .. }
                | Self::Call { .. }
                | Self::Resume { .. }
                | Self::Return { .. }
                | Self::Yield { .. }
                | Self::Unwind { .. }
                | Self::Raise { .. }
        )
    }

    /// How many values follow this token.
    pub fn values(&self) -> u64 {
        match *self {
            Self::Call { count, .. }
            | Self::Frame { count, .. }
            | Self::Outside { count }
            | Self::Splice { count, .. } => count.into(),
            Self::Snapshot { fields, items, .. } => u64::from(fields) + u64::from(items),
            Self::Task => 2,
            Self::Return { .. }
            | Self::Yield { .. }
            | Self::Raise { .. }
            | Self::Native
            | Self::Local { .. }
            | Self::Set { .. }
            | Self::Output { .. }
            | Self::Mark
            | Self::Uncaught => 1,
            _ => 0,
        }
    }
}
