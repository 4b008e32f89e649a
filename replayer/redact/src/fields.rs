//! Every text that a trace can hold, with its kind.
//!
//! No pattern here has `..` or a wildcard arm. So a field, token or value that the format gains
//! does not compile until it is given a kind, and both the finder and the copy then see it.

use ttd_format::meta::{Code, Fatal, Position, Process, Scene, Shared, Slot, Span, UnrecordedCall};
use ttd_format::object::{Kind, class, field};
use ttd_format::trace::{Chunk, Directory, ProcessInfo, Summary};
use ttd_format::{ObjectId, Part, TextId, Token, Value};

/// The keys of a namespace whose values are names or paths.
const NAMING_KEYS: [&[u8]; 6] =
    [b"__name__", b"__qualname__", b"__module__", b"__package__", b"__file__", b"__cached__"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// Of a variable, attribute, function, class or module. Only a random secret is cut from it.
    Name,
    /// Of a file or a directory. The same goes for it.
    Path,
    /// A Python file. Its strings and comments are values, and the rest is names.
    Source,
    /// The `repr` of a code's constant, whose strings are values that have no names.
    Constant,
    Value,
    /// A large integer's digits, which must stay digits.
    Number,
}

pub fn of_process(process: &mut Process, mut visit: impl FnMut(&mut String, TextKind)) {
    let Process { pid: _, parent_pid: _, forked: _, python, executable, argv, directory, shared } =
        process;
    if let Some(Shared { end: _, crash: _, lacks_text: _, lacks_sources: _ }) = shared {}
    visit(python, TextKind::Name);
    argv.iter_mut().for_each(|argument| visit(argument, TextKind::Value));
    visit(executable, TextKind::Path);
    visit(directory, TextKind::Path);
}

/// `source` is the hash of a [`TextKind::Source`], which is stored apart.
pub fn of_code(code: &mut Code, mut visit: impl FnMut(&mut String, TextKind)) {
    let Code {
        id: _,
        file,
        source: _,
        module,
        qualname,
        first_line: _,
        flags: _,
        entry: _,
        parameters: _,
        slots,
        spans,
        bytecode: _,
        names,
        constants,
        exception_table: _,
        is_source_changed: _,
    } = code;
    if let Some(Span { start: _, position }) = spans.first() {
        let Position { line: _, end_line: _, column: _, end_column: _ } = position;
    }
    visit(file, TextKind::Path);
    let slots = slots.iter_mut().map(|Slot { name, cell: _ }| name);
    for name in [module, qualname].into_iter().chain(names).chain(slots) {
        visit(name, TextKind::Name);
    }
    for constant in constants {
        let is_code = constant.starts_with("<code object ");
        visit(constant, if is_code { TextKind::Name } else { TextKind::Constant });
    }
}

pub fn of_fatal(fatal: &mut Fatal, mut visit: impl FnMut(&mut String, TextKind)) {
    let Fatal { signal: _, backtrace, scene: Scene { step: _, calls } } = fatal;
    backtrace.iter_mut().for_each(|frame| visit(frame, TextKind::Name));
    for UnrecordedCall { file, function, line: _ } in calls {
        visit(file, TextKind::Path);
        visit(function, TextKind::Name);
    }
}

/// Why a process's recording stopped.
pub const FAULT: TextKind = TextKind::Value;

/// All that the index says of a process. Its chunks' texts are for [`of_token`].
pub fn of_index(info: &mut ProcessInfo, mut visit: impl FnMut(&mut String, TextKind)) {
    let ProcessInfo {
        id: _,
        process,
        chunks: _,
        unchecked_from: _,
        ending: _,
        uncaught: _,
        fault,
        exit: _,
        fatal,
    } = info;
    of_process(process, &mut visit);
    fault.iter_mut().for_each(|fault| visit(fault, FAULT));
    fatal.iter_mut().for_each(|fatal| of_fatal(fatal, &mut visit));
}

/// A chunk's `Text` tokens. Its summary and directory have no text, and are copied as they are.
pub fn of_chunk(Chunk { summary, directory, events: _, texts }: &Chunk) -> &[u8] {
    let Summary {
        first_step: _,
        steps: _,
        first_frame: _,
        fresh: _,
        new_objects: _,
        drift_since: _,
        raises: _,
        marks: _,
        outputs: _,
        output_since: _,
        clock: _,
        swept: _,
        unchecked_from: _,
        uncaught: _,
        ending: _,
    } = summary;
    let Directory {
        snapshotted: _,
        changed: _,
        classes: _,
        pieced: _,
        drifts: _,
        codes: _,
        frames: _,
        strands: _,
        raises: _,
        marks: _,
        outputs: _,
        tasks: _,
        uncaught: _,
        clock: _,
        lookbacks: _,
    } = directory;
    texts
}

/// A value with each of its texts exchanged. A kind of `None` is that of the value's place.
pub fn of_value(
    value: Value,
    mut exchange: impl FnMut(TextId, Option<TextKind>) -> TextId,
) -> Value {
    match value {
        Value::Str(text) => Value::Str(exchange(text, None)),
        Value::Bytes(text) => Value::Bytes(exchange(text, None)),
        Value::BigInt(digits) => Value::BigInt(exchange(digits, Some(TextKind::Number))),
        Value::Repr { class, repr } => Value::Repr {
            class: exchange(class, Some(TextKind::Name)),
            repr: exchange(repr, Some(TextKind::Value)),
        },
        Value::Foreign { class } => Value::Foreign { class: exchange(class, Some(TextKind::Name)) },
        Value::Long { buffer: _, length: _ }
        | Value::Object(_)
        | Value::Unbound
        | Value::None
        | Value::Bool(_)
        | Value::Int(_)
        | Value::Float(_) => value,
    }
}

/// What a change to an object does not say of it.
pub trait Objects {
    fn is_class(&self, object: ObjectId) -> bool;
    /// Whether it is a dict of variables or attributes.
    fn is_namespace(&mut self, object: ObjectId) -> bool;
}

/// A text among the values of a token.
#[derive(Clone, Copy)]
pub struct Among<'a> {
    pub text: &'a [u8],
    pub index: usize,
    /// The text before it, if that is one.
    pub previous: &'a [u8],
}

pub fn of_token(token: Token<'_>, among: Among<'_>, objects: &mut impl Objects) -> TextKind {
    let mut in_change = |object, part, start: u32| {
        let kind = objects.is_class(object).then_some(Kind::Class);
        let among = Among { index: start as usize + among.index, ..among };
        of_object(object, kind, part, among, objects)
    };
    match token {
        Token::Set { object, part, index: start }
        | Token::Splice { object, part, start, removed: _, count: _ } => {
            in_change(object, part, start)
        }
        Token::Snapshot { object, kind, shallow: _, fields, items: _ } => {
            let (part, index) = match among.index.checked_sub(fields as usize) {
                Some(index) => (Part::Items, index),
                None => (Part::Fields, among.index),
            };
            of_object(object, Some(kind), part, Among { index, ..among }, objects)
        }
        Token::Outside { count: _ } if among.index.is_multiple_of(3) => TextKind::Path,
        Token::Outside { count: _ } | Token::Native => TextKind::Name,
        Token::Call { code: _, from: _, count: _ }
        | Token::Frame { frame: _, code: _, at: _, count: _ }
        | Token::Local { slot: _ }
        | Token::Return { at: _ }
        | Token::Yield { at: _ }
        | Token::Raise { at: _ }
        | Token::Output { stream: _, ago: _ }
        | Token::Task
        | Token::Mark
        | Token::Uncaught => TextKind::Value,
        // No values follow these.
        Token::Line { at: _ }
        | Token::Resume { frame: _, from: _, at: _ }
        | Token::Unwind { at: _ }
        | Token::Chunk { first_step: _, next_frame: _, fresh: _ }
        | Token::Strand { strand: _, thread: _ }
        | Token::Push { frame: _ }
        | Token::Pop
        | Token::OutsideAgain { index: _ }
        | Token::LocalAdd { slot: _, delta: _ }
        | Token::Drift { object: _, since: _, start: _, end: _ }
        | Token::Swept
        | Token::Unchecked
        | Token::End { ending: _ }
        | Token::Value(_)
        | Token::Text(_)
        | Token::Meta(_) => TextKind::Value,
    }
}

fn of_object(
    object: ObjectId,
    kind: Option<Kind>,
    part: Part,
    Among { text, index, previous }: Among<'_>,
    objects: &mut impl Objects,
) -> TextKind {
    let is_value_field = part == Part::Fields && index == field::VALUE;
    let is_name = match kind {
        // All but the values of its constants: its names, whose `repr` it has, and its roles.
        Some(Kind::Class) => {
            let constant = index.checked_sub(class::CONSTANT_FIELDS);
            part == Part::Items || constant.is_none_or(|index| index.is_multiple_of(2))
        }
        Some(Kind::Module) => is_value_field,
        // As in `<function connect>`.
        Some(Kind::Other) => {
            is_value_field && text.starts_with(b"<") && !text.starts_with(b"<re.Match ")
        }
        Some(Kind::Dict) | None => match (part, index.is_multiple_of(2)) {
            (Part::Items, true) => {
                ttd_format::roles::is_listable(text) && objects.is_namespace(object)
            }
            (Part::Items, false) => NAMING_KEYS.contains(&previous),
            (Part::Fields, true | false) => false,
        },
        Some(
            Kind::Instance
            | Kind::List
            | Kind::Tuple
            | Kind::Deque
            | Kind::Set
            | Kind::FrozenSet
            | Kind::ByteArray
            | Kind::Scalar
            | Kind::Cell
            | Kind::Exception
            | Kind::StrBuffer
            | Kind::BytesBuffer,
        ) => false,
    };
    if is_name { TextKind::Name } else { TextKind::Value }
}
