//! Redirects the calls that one loaded object makes to the C library, in its offset table.

use std::ffi::{CStr, c_int, c_void};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};
use rustix::mm::{MprotectFlags, mprotect};

use super::memory::{c_text, read, slice, write};

const DT_PLTRELSZ: usize = 2;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_JMPREL: usize = 23;
const R_GLOB_DAT: u32 = 6;
const R_JUMP_SLOT: u32 = 7;
const PAGE: usize = 4096;

#[repr(C)]
struct Relocation {
    offset: usize,
    kind: u32,
    symbol: u32,
    addend: isize,
}

/// A function's name, and the address of one with the same signature to call instead.
pub type Redirection = (&'static CStr, *const ());

struct Request<'a> {
    within: usize,
    redirections: &'a [Redirection],
}

/// Changes the object that holds the address `within`.
///
/// # Safety
/// Each replacement must have the signature and the effects of the function that it replaces.
pub unsafe fn redirect(within: usize, redirections: &[Redirection]) {
    unsafe extern "C" fn visit(object: *mut dl_phdr_info, _: usize, request: *mut c_void) -> c_int {
        // SAFETY: the loader describes an object, and `request` is the one below.
        let (object, request) = unsafe { (&*object, &*request.cast::<Request<'_>>()) };
        let base = object.dlpi_addr as usize;
        // SAFETY: the loader keeps that many headers there while the object is loaded.
        let segments =
            unsafe { slice::<Elf64_Phdr>(object.dlpi_phdr as usize, object.dlpi_phnum.into()) };
        let spans = |kind| {
            segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
                base + segment.p_vaddr as usize..base + (segment.p_vaddr + segment.p_memsz) as usize
            })
        };
        if !spans(libc::PT_LOAD).any(|span| span.contains(&request.within)) {
            return 0;
        }
        let protect = |access| {
            for span in spans(libc::PT_GNU_RELRO) {
                let (start, end) = (span.start / PAGE * PAGE, span.end / PAGE * PAGE);
                // SAFETY: these are the pages that the loader made read-only.
                if unsafe { mprotect(start as *mut _, end - start, access) }.is_err() {
                    return false;
                }
            }
            true
        };
        if protect(MprotectFlags::READ | MprotectFlags::WRITE) {
            for span in spans(libc::PT_DYNAMIC) {
                // SAFETY: this is the object's dynamic section, and its table is writable now.
                unsafe { patch(base, slice(span.start, span.len() / 16), request.redirections) };
            }
            protect(MprotectFlags::READ);
        }
        1
    }
    let mut request = Request { within, redirections };
    // SAFETY: the request outlives the iteration.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut request).cast()) };
}

/// # Safety
/// `dynamic` must be the dynamic section of the object loaded at `base`, whose offset table must
/// be writable.
unsafe fn patch(base: usize, dynamic: &[[usize; 2]], redirections: &[Redirection]) {
    let entry = |tag| dynamic.iter().find(|entry| entry[0] == tag).map_or(0, |entry| entry[1]);
    // glibc has relocated these, unless the segment is read-only.
    let address = |tag| if entry(tag) < base { base + entry(tag) } else { entry(tag) };
    let (symbols, names) = (address(DT_SYMTAB), address(DT_STRTAB));
    for (table, size) in [(DT_JMPREL, DT_PLTRELSZ), (DT_RELA, DT_RELASZ)] {
        // SAFETY: the section gives the place and the size of each table.
        let relocations =
            unsafe { slice::<Relocation>(address(table), entry(size) / size_of::<Relocation>()) };
        for slot in relocations.iter().filter(|slot| matches!(slot.kind, R_GLOB_DAT | R_JUMP_SLOT))
        {
            // SAFETY: a relocation names an entry of the symbol table, and that a string.
            let name = unsafe {
                let symbol: Elf64_Sym =
                    read(symbols + slot.symbol as usize * size_of::<Elf64_Sym>());
                c_text(names + symbol.st_name as usize).as_bytes()
            };
            if let Some(&(_, to)) = redirections.iter().find(|(from, _)| from.to_bytes() == name) {
                // SAFETY: the slot holds a function's address, and `to` has its signature.
                unsafe { write(base + slot.offset, to) };
            }
        }
    }
}
