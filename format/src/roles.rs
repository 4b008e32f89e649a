//! The names that a library's class defines, each with its role in attribute lookup, as one text.
//!
//! Each name has its role's sign before it and a space after it.

use crate::label;

/// What a class attribute does when it is looked up on an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Role {
    /// It has no `__get__`.
    Value = b'.',
    /// A descriptor that an instance's own attribute hides, such as a function.
    Method = b'(',
    /// A data descriptor, which hides an instance's own attribute.
    Property = b'@',
    /// The descriptor of this name in `__slots__`.
    Slot = b'#',
    /// A member or a getter of a type written in C.
    Member = b'&',
    /// A field of a named tuple.
    TupleField = b'[',
    /// A `__getattribute__` that is the same as `object`'s.
    UsualLookup = b'*',
}

impl Role {
    const ALL: [Self; 7] = [
        Self::Value,
        Self::Method,
        Self::Property,
        Self::Slot,
        Self::Member,
        Self::TupleField,
        Self::UsualLookup,
    ];

    fn of_sign(sign: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|role| *role as u8 == sign)
    }
}

/// What a text says of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    Has(Role),
    Lacks,
    /// No text lists such a name, or it may have been redacted.
    Unknown,
}

/// Only what could be an identifier is listed, so never a path or a sentence.
pub fn is_listable(name: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    !name.is_empty() && name.iter().all(fits)
}

/// `name` is listable.
pub fn push(text: &mut Vec<u8>, role: Role, name: &[u8]) {
    text.push(role as u8);
    text.extend_from_slice(name);
    text.push(b' ');
}

pub fn find(text: &[u8], name: &[u8]) -> Listing {
    if !is_listable(name) {
        return Listing::Unknown;
    }
    let role = memchr::memmem::find_iter(text, name)
        .filter(|start| text.get(start + name.len()) == Some(&b' '))
        .find_map(|start| Role::of_sign(text[start.checked_sub(1)?]));
    let may_be_it = |entry: &[u8]| {
        let has_sign = entry.first().is_some_and(|&sign| Role::of_sign(sign).is_some());
        label::stands_for(&entry[has_sign.into()..], name)
    };
    match role {
        Some(role) => Listing::Has(role),
        None if label::is_in(text) && text.split(|&byte| byte == b' ').any(may_be_it) => {
            Listing::Unknown
        }
        None => Listing::Lacks,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_is_found() {
        let mut text = Vec::new();
        push(&mut text, Role::Method, b"_name");
        push(&mut text, Role::Value, b"names");
        assert_eq!(find(&text, b"name"), Listing::Lacks);
        push(&mut text, Role::Property, b"name");
        assert_eq!(find(&text, b"name"), Listing::Has(Role::Property));
        assert_eq!(find(&text, b"a name"), Listing::Unknown);
    }

    #[test]
    fn a_redacted_name_is_not_taken_to_be_lacking() {
        let text = b"(save @get_<redacted:1> ";
        assert_eq!(find(text, b"get_word"), Listing::Unknown);
        assert_eq!(find(text, b"load"), Listing::Lacks);
    }
}
