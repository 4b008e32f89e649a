//! Statics that the GIL protects.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;

/// A small value, copied in and out.
pub struct GilCell<T>(UnsafeCell<T>);

// SAFETY: only code that holds the GIL uses it.
unsafe impl<T> Sync for GilCell<T> {}

impl<T: Copy> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        // SAFETY: the GIL is held, and no reference to the content ever escapes.
        unsafe { *self.0.get() }
    }

    #[inline(always)]
    pub fn set(&self, value: T) {
        // SAFETY: the GIL is held, and no reference to the content ever escapes.
        unsafe { *self.0.get() = value }
    }
}

/// A value that [`super::adapt`] sets and that is then read with no check.
pub(super) struct Adapted<T>(UnsafeCell<MaybeUninit<T>>);

// SAFETY: it is written under the GIL before any reader exists.
unsafe impl<T> Sync for Adapted<T> {}

impl<T> Adapted<T> {
    pub const fn new() -> Self {
        Self(UnsafeCell::new(MaybeUninit::uninit()))
    }

    pub fn set(&self, value: T) {
        // SAFETY: `adapt` runs once, when the extension loads.
        unsafe { (*self.0.get()).write(value) };
    }

    #[inline(always)]
    pub fn get(&self) -> &T {
        // SAFETY: the extension fails to load unless `adapt` succeeded.
        unsafe { (*self.0.get()).assume_init_ref() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Empty,
    Free,
    Lent,
    /// Only debug builds note a brief loan.
    LentBriefly,
}

/// A value lent to one borrower at a time. A re-entrant borrower is turned away.
pub struct Exclusive<T> {
    access: GilCell<Access>,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: only code that holds the GIL uses it, and no borrower lets the GIL go.
unsafe impl<T> Sync for Exclusive<T> {}

impl<T> Exclusive<T> {
    pub const fn new() -> Self {
        Self { access: GilCell::new(Access::Empty), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    #[inline(always)]
    fn access(&self) -> Access {
        let access = self.access.get();
        debug_assert!(access != Access::LentBriefly, "the value was asked for during a brief loan");
        access
    }

    /// Stores `value`, leaking any earlier one. A borrower must not call it.
    pub fn put(&self, value: T) {
        assert!(self.access() != Access::Lent);
        // SAFETY: it is not lent.
        unsafe { (*self.value.get()).write(value) };
        self.access.set(Access::Free);
    }

    pub fn take(&self) -> Option<T> {
        (self.access() == Access::Free).then(|| {
            self.access.set(Access::Empty);
            // SAFETY: it was set and not lent, and now counts as empty.
            unsafe { (*self.value.get()).assume_init_read() }
        })
    }

    /// Lends the value to `work`, which must not unwind.
    #[inline(always)]
    pub fn lend<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.access() != Access::Free {
            return None;
        }
        self.access.set(Access::Lent);
        // SAFETY: it is set, and `Lent` keeps every other borrower out.
        let result = work(unsafe { (*self.value.get()).assume_init_mut() });
        if self.access.get() == Access::Lent {
            self.access.set(Access::Free);
        }
        Some(result)
    }

    /// The same with no note of the loan, which saves two stores.
    ///
    /// # Safety
    /// `work` must run nothing that could use `self`. Debug builds panic if it does.
    #[inline(always)]
    pub unsafe fn lend_briefly<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        if self.access() != Access::Free {
            return None;
        }
        if cfg!(debug_assertions) {
            self.access.set(Access::LentBriefly);
        }
        // SAFETY: it is set and not lent, and `work` is over before anything else can ask.
        let result = work(unsafe { (*self.value.get()).assume_init_mut() });
        if cfg!(debug_assertions) {
            self.access.set(Access::Free);
        }
        Some(result)
    }

    /// Leaks the value and turns all later borrowers away. A present one may finish.
    pub fn close(&self) {
        debug_assert!(
            self.access.get() != Access::LentBriefly,
            "it was closed during a brief loan"
        );
        self.access.set(Access::Empty);
    }
}

#[cfg(test)]
mod tests {
    use super::Exclusive;

    fn holding(value: u32) -> Exclusive<u32> {
        let exclusive = Exclusive::new();
        exclusive.put(value);
        exclusive
    }

    #[test]
    fn a_second_borrower_is_turned_away() {
        let value = holding(1);
        assert_eq!(value.lend(|_| (value.lend(|inner| *inner), value.take())), Some((None, None)));
        assert_eq!(value.take(), Some(1));
    }

    #[test]
    fn closing_during_a_loan_lasts() {
        let value = holding(1);
        value.lend(|_| value.close());
        assert_eq!(value.lend(|inner| *inner), None);
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic = "during a brief loan"]
    fn a_nested_brief_loan_fails() {
        let value = holding(1);
        // SAFETY: in a debug build the inner call panics before it makes a reference.
        unsafe { value.lend_briefly(|_| value.lend_briefly(|_| ())) };
    }
}
