//! What the search for changes may spend, counted in elements compared.
//!
//! The allowances make a small program exact. After that the budget grows with the steps taken and
//! the calls made, so no loop turns quadratic; and faster while comparing finds changes.

/// The share of its income that an account gets even if nothing is ever found.
const FRUITLESS_SHARE: u64 = 12;
/// How much of the rest each change that is found releases.
const REWARD: u64 = 1 << 12;

#[derive(Clone, Copy)]
pub enum Account {
    /// Comparing everything at every step, which catches even what no checkpoint suspects.
    EveryStep,
    /// Comparing everything around unrecorded code.
    Sweep,
    /// Comparing what unrecorded code was given.
    Search,
    /// Comparing memory that other code holds on to.
    Lent,
    /// Comparing a large object that is known to be written to, in a way that could change any of it.
    Writes,
}

struct Income {
    allowance: u64,
    /// In sixteenths.
    per_step: u64,
    per_crossing: u64,
    /// For each call of unrecorded Python code, which stands for the time spent there.
    per_library_call: u64,
}

const INCOMES: [Income; 5] = [
    Income { allowance: 1 << 20, per_step: 0, per_crossing: 0, per_library_call: 0 },
    Income { allowance: 6 << 20, per_step: 4, per_crossing: 8, per_library_call: 1 },
    Income { allowance: 2 << 20, per_step: 8, per_crossing: 16, per_library_call: 2 },
    Income { allowance: 4 << 20, per_step: 8, per_crossing: 256, per_library_call: 16 },
    Income { allowance: 2 << 20, per_step: 4, per_crossing: 16, per_library_call: 4 },
];

pub struct Budget {
    /// The elements compared so far, whether or not they were charged.
    pub work: u64,
    pub crossings: u64,
    pub library_calls: u64,
    pub findings: u64,
    allowances: [u64; 5],
    spent: [u64; 5],
}

impl Default for Budget {
    fn default() -> Self {
        // Tests lower the allowances, to reach in a short program what a long one would.
        let percent =
            std::env::var("TTD_ALLOWANCE_PERCENT").ok().and_then(|percent| percent.parse().ok());
        let allowances = INCOMES.map(|terms| terms.allowance * percent.unwrap_or(100) / 100);
        Self { work: 0, crossings: 0, library_calls: 0, findings: 0, allowances, spent: [0; 5] }
    }
}

impl Budget {
    #[inline(always)]
    pub fn balance(&self, account: Account, steps: u64) -> usize {
        let terms = &INCOMES[account as usize];
        let earned = steps * terms.per_step / 16
            + self.crossings * terms.per_crossing
            + self.library_calls * terms.per_library_call;
        let income = match account {
            Account::Writes => earned,
            _ => earned.min(earned / FRUITLESS_SHARE + self.findings * REWARD),
        };
        (self.allowances[account as usize] + income).saturating_sub(self.spent[account as usize])
            as usize
    }

    /// Pays for the work since it stood at `before`, and says how much that was.
    #[inline(always)]
    pub fn charge(&mut self, account: Account, before: u64) -> usize {
        self.spent[account as usize] += self.work - before;
        (self.work - before) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_allowances() -> Budget {
        Budget { allowances: [0; 5], ..Budget::default() }
    }

    #[test]
    fn findings_release_income_up_to_what_was_earned() {
        let (mut budget, steps) = (without_allowances(), 1_200_000);
        assert_eq!(budget.balance(Account::Search, steps), 50_000);
        budget.findings = 1;
        assert_eq!(budget.balance(Account::Search, steps), 50_000 + REWARD as usize);
        budget.findings = 1_000_000;
        assert_eq!(budget.balance(Account::Search, steps), 600_000);
        assert_eq!(budget.balance(Account::EveryStep, steps), 0);
    }

    #[test]
    fn a_debt_falls_on_one_account_and_is_paid_from_later_income() {
        let mut budget = without_allowances();
        budget.work = 60_007;
        assert_eq!(budget.charge(Account::Search, 7), 60_000);
        assert_eq!(budget.balance(Account::Search, 1_200_000), 0);
        assert_eq!(budget.balance(Account::Search, 2_400_000), 40_000);
        assert_eq!(budget.balance(Account::Sweep, 1_200_000), 25_000);
    }
}
