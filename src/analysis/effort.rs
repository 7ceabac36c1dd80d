//! Bounds what one mark may ask of isl, whose time grows with the cases that a question's text expands to.

use std::cell::RefCell;
use std::collections::HashMap;

use super::linear::Constraint;

/// For a mark, in characters of text, counted once for each case: a few seconds.
const BUDGET: u64 = 8_000_000;
/// Questions up to this are still answered once the budget is spent, up to the same amount again.
const SMALL_QUESTION: u64 = 2_000;

#[derive(Default)]
struct Account {
    /// There is none outside the analysis of a mark.
    budget: Option<u64>,
    spent: u64,
    has_refused: bool,
    answers: HashMap<Constraint, Option<bool>>,
}

thread_local! {
    static ACCOUNT: RefCell<Account> = RefCell::default();
}

/// Runs the analyses of one mark, which stay on this thread, with this share of the budget.
/// Also says whether a question went unanswered.
pub fn within_budget<T>(percent: u64, analyse: impl FnOnce() -> T) -> (T, bool) {
    ACCOUNT.set(Account { budget: Some(BUDGET / 100 * percent), ..Account::default() });
    let result = analyse();
    (result, ACCOUNT.take().has_refused)
}

/// Whether this much may be spent, which it then is.
pub(super) fn spend(cost: u64) -> bool {
    ACCOUNT.with_borrow_mut(|account| {
        let total = account.spent.saturating_add(cost);
        let is_allowed =
            account.budget.is_none_or(|budget| total <= if cost <= SMALL_QUESTION { 2 * budget } else { budget });
        account.spent = if is_allowed { total } else { account.spent };
        account.has_refused |= !is_allowed;
        is_allowed
    })
}

/// The passes over a nest ask many of the same questions.
pub(super) fn remembered(question: &Constraint, answer: impl FnOnce() -> Option<bool>) -> Option<bool> {
    ACCOUNT.with_borrow(|account| account.answers.get(question).copied()).unwrap_or_else(|| {
        let found = answer();
        ACCOUNT.with_borrow_mut(|account| account.answers.insert(question.clone(), found));
        found
    })
}

/// At most how many convex cases a condition in isl's notation has.
pub(super) fn cases(text: &str) -> u64 {
    // For each open bracket: the cases of its finished alternatives, and those of the current one.
    let mut open = vec![(0_u64, 1_u64)];
    for (at, byte) in text.bytes().enumerate() {
        let closed = if byte == b')' && open.len() > 1 { open.pop() } else { None };
        let Some((done, current)) = open.last_mut() else { break };
        match (byte, closed) {
            (_, Some((a, b))) => *current = current.saturating_mul(a.saturating_add(b)),
            (b'(', _) => open.push((0, 1)),
            (b'!', _) => *current = current.saturating_mul(2),
            (b' ', _) if text[at..].starts_with(" or ") => (*done, *current) = (done.saturating_add(*current), 1),
            _ => {}
        }
    }
    open[0].0.saturating_add(open[0].1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alternatives_add_and_conjuncts_multiply() {
        assert_eq!(cases("0 < (1 + v0) and 0 = v1"), 1);
        assert_eq!(cases("(a or b or (c and 0 != d)) and (e or f) and g"), 8);
    }
}
