//! Stand-ins that are told apart by a number.
//!
//! CPython passes a function nothing that says which slot or method it was reached by, so each
//! original needs a stand-in at an address of its own.

/// How many there are of each kind.
pub const COUNT: usize = 256;

/// Gives a function from a number below [`COUNT`] to the address of `$function::<HIGH, LOW>`,
/// where those are the number's two hexadecimal digits.
macro_rules! numbered {
    ($function:ident as $signature:ty) => {
        numbered!($function, $signature, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($function:ident, $signature:ty, $($digit:literal)*) => {{
        fn row<const HIGH: usize>(low: usize) -> usize {
            [$($function::<HIGH, $digit> as $signature),*][low] as usize
        }
        |number: usize| [$(row::<$digit> as fn(usize) -> usize),*][number / 16](number % 16)
    }};
}
pub(in crate::hooks) use numbered;
