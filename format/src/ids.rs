//! Distinct number types, so that a frame is never taken for an object.

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($int:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $int);

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    };
}

id! {
    /// A step's number within its process, from 0.
    Step(u64)
}
id! {
    /// One call of a function, within its process. A generator keeps it across resumes.
    FrameId(u64)
}
id! {
    /// One object for its whole life, within its process. Ids rise in order of first sight.
    ObjectId(u64)
}
id! {
    /// A recorded code object, across all processes of a trace. Ids may have gaps.
    CodeId(u32)
}
id! {
    /// One stack of frames: a thread's, or a greenlet's. An empty strand's id may be reused.
    StrandId(u32)
}
id! {
    /// A text of the current chunk, numbered from 0 in order of definition.
    TextId(u32)
}
