//! What `execve` is given, and the files that it names.
//!
//! A child of `vfork` shares its parent's heap and locks, so it must not allocate. Only
//! [`OwnedStrings`] does.

use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

/// A C array of strings, which ends with a null pointer or is null itself.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Strings<'a>(*const *const c_char, PhantomData<&'a CStr>);

impl<'a> Strings<'a> {
    /// # Safety
    /// Nothing may change the environment during `'a`.
    pub unsafe fn own_environment() -> Self {
        unsafe extern "C" {
            static mut environ: *const *const c_char;
        }
        // SAFETY: it is read as the C library's own `execv` would read it.
        Self(unsafe { environ }, PhantomData)
    }

    pub fn as_ptr(self) -> *const *const c_char {
        self.0
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [u8]> {
        // SAFETY: the array and its strings last for `'a`, and nothing past its end is read.
        let at = move |index| unsafe {
            let string = (!self.0.is_null()).then(|| *self.0.add(index))?;
            (!string.is_null()).then(|| CStr::from_ptr(string).to_bytes())
        };
        (0..).map_while(at).fuse()
    }
}

pub struct OwnedStrings {
    _strings: Vec<CString>,
    pointers: Vec<*const c_char>,
}

impl OwnedStrings {
    /// `None` if one of them holds a null byte.
    pub fn new<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        let strings: Vec<CString> =
            strings.into_iter().map(CString::new).collect::<Result<_, _>>().ok()?;
        let pointers =
            strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect();
        Some(Self { _strings: strings, pointers })
    }

    pub fn strings(&self) -> Strings<'_> {
        Strings(self.pointers.as_ptr(), PhantomData)
    }
}

const PATH_MAX: usize = libc::PATH_MAX as usize;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// A path on the stack.
pub struct StackPath {
    /// It has a null byte at `length`, and none before.
    bytes: [u8; PATH_MAX],
    length: usize,
}

impl StackPath {
    /// The parts end to end. `None` if the kernel would take no such path.
    pub fn new(parts: &[&[u8]]) -> Option<Self> {
        let mut path = Self { bytes: [0; PATH_MAX], length: 0 };
        parts.iter().try_for_each(|part| path.push(part))?;
        Some(path)
    }

    fn push(&mut self, part: &[u8]) -> Option<()> {
        let room = self.bytes.get_mut(self.length..=self.length + part.len());
        let (end, room) = room.filter(|_| !part.contains(&0))?.split_last_mut()?;
        room.copy_from_slice(part);
        (*end, self.length) = (0, self.length + part.len());
        Some(())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }

    fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.bytes).unwrap_or_default()
    }

    /// Follows links until its last part is none. `None` if that leads to no file.
    pub fn follow_links(&mut self) -> Option<&[u8]> {
        let mut buffer = [0; PATH_MAX];
        for _ in 0..=MOST_LINKS {
            let target = match fs::readlinkat_raw(fs::CWD, self.as_c_str(), &mut buffer[..]) {
                Ok(length) => &buffer[..length],
                Err(error) => return (error == Errno::INVAL).then(|| self.as_bytes()),
            };
            let folder = self.as_bytes().iter().rposition(|&byte| byte == b'/');
            self.length = folder.filter(|_| !target.starts_with(b"/")).map_or(0, |slash| slash + 1);
            self.push(target)?;
        }
        None
    }

    /// Whether it is an executable file that starts with `#!`.
    pub fn has_interpreter_line(&self) -> bool {
        let is_executable = |file: fs::Stat| {
            FileType::from_raw_mode(file.st_mode).is_file() && file.st_mode & 0o111 != 0
        };
        let mut start = [0; 2];
        fs::stat(self.as_c_str()).is_ok_and(is_executable)
            && fs::open(self.as_c_str(), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())
                .and_then(|file| rustix::io::read(file, &mut start[..]))
                .is_ok()
            && start == *b"#!"
    }
}
