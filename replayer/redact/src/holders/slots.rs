//! The variables of recorded code that have secret-like names.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use ttd_format::CodeId;
use ttd_format::meta::Code;
use ttd_format::trace::IdSet;

use crate::claim::Claim;
use crate::names::Rules;

/// Of the codes that have any.
#[derive(Default)]
pub struct Slots(FxHashMap<CodeId, CodeSlots>);

pub struct CodeSlots {
    pub secret: SmallVec<SecretSlot, 2>,
    /// What the function's own name claims of its result, as `read_password` does.
    pub result: Option<Claim>,
}

#[derive(Clone, Copy)]
pub struct SecretSlot {
    pub index: usize,
    pub claim: Claim,
    pub is_cell: bool,
    pub is_parameter: bool,
}

impl Slots {
    pub fn add(&mut self, rules: &Rules, code: &Code) {
        let secret =
            SmallVec::from_iter(code.slots.iter().enumerate().filter_map(|(index, slot)| {
                let (claim, is_parameter) =
                    (rules.of_name(slot.name.as_bytes())?, index < code.parameters as usize);
                Some(SecretSlot { index, claim, is_cell: slot.cell, is_parameter })
            }));
        let name = code.qualname.rsplit('.').next().unwrap_or_default();
        // `mask_password` and `check_password` have such names too.
        let result = rules.of_name(name.as_bytes()).filter(|claim| *claim >= Claim::Secret);
        if !secret.is_empty() || result.is_some() {
            self.0.insert(code.id, CodeSlots { secret, result: result.map(|_| Claim::IfRandom) });
        }
    }

    pub fn of(&self, code: CodeId) -> Option<&CodeSlots> {
        self.0.get(&code)
    }

    /// The strongest claim in any of these codes. It takes the time of the fewer, those or its own.
    pub fn strongest_in(&self, codes: &IdSet) -> Option<Claim> {
        let strongest =
            |code: &CodeSlots| code.secret.iter().map(|it| it.claim).max().max(code.result);
        if codes.count_to(u64::MAX) < self.0.len() as u64 {
            codes.iter().filter_map(|id| strongest(self.of(CodeId(id.try_into().ok()?))?)).max()
        } else {
            let met = self.0.iter().filter(|(id, _)| codes.contains(id.0.into()));
            met.filter_map(|(_, code)| strongest(code)).max()
        }
    }
}
