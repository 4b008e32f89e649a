//! What a secret-like name says of the parts of an object under it.

use crate::claim::Claim;
use crate::names::Sense;

/// How many objects deep a name reaches. A jar has its cookies in three dicts.
pub const DEPTH: u8 = 4;

/// A claim on a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Hold {
    pub claim: Claim,
    /// How many more objects it passes into.
    depth: u8,
    /// The value is the dict of an instance's attributes.
    pub is_attributes: bool,
}

/// What a value is to the object that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The object is no more than this: a cell's content, or a piece of a long text.
    Content,
    /// An instance's `__dict__`.
    Attributes,
    Attribute(Sense),
    Entry(Sense),
    Element,
    SecondOfTwo,
}

impl Place {
    pub fn sense(self) -> Option<Sense> {
        if let Self::Attribute(sense) | Self::Entry(sense) = self { Some(sense) } else { None }
    }
}

impl Hold {
    /// That of a name.
    pub fn new(claim: Claim) -> Self {
        Self { claim, depth: if claim < Claim::Near { 2 } else { DEPTH }, is_attributes: false }
    }

    /// The hold on a part of an object that has this one.
    pub fn on_part(self, place: Place, is_object: bool) -> Option<Self> {
        use Claim::{IfOpaque, IfRandom, Likely, Near, Secret, Secrets};
        let is_attribute = self.is_attributes || matches!(place, Place::Attribute(_));
        let own = if is_attribute { self.claim.min(Secret) } else { self.claim };
        let claim = match (own, place, place.sense()) {
            (_, Place::Content, _) => return Some(self),
            (_, Place::Attributes, _) => return Some(Self { is_attributes: true, ..self }),
            (IfRandom | IfOpaque, ..) => IfRandom,
            (Secrets, _, Some(Sense::About | Sense::Label)) => Near,
            (Secrets, ..) => Secret,
            (_, _, Some(Sense::About | Sense::Label)) | (Near, _, Some(Sense::Key)) => IfRandom,
            // A wrapper's value, the key of some credentials, or the password of a login.
            (Likely | Secret, _, Some(Sense::Value | Sense::Key))
            | (Likely | Secret, _, Some(Sense::Claims(IfRandom | IfOpaque)))
            | (Likely, Place::SecondOfTwo, _) => Secret,
            (Secret, Place::Element | Place::SecondOfTwo, _) => Likely,
            _ => Near,
        };
        if !is_object {
            return Some(Self { claim, ..self });
        }
        let depth = self.depth.checked_sub(1)?;
        // An instance's attributes lead anywhere.
        Some(match claim {
            Near | Likely if !is_attribute => Self { claim: Near, depth, is_attributes: false },
            Secret => Self { claim, depth, is_attributes: false },
            _ => Self { claim: IfRandom, depth: depth.min(1), is_attributes: false },
        })
    }
}
