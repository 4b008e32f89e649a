//! A value may differ only because its expression picks another one, as `prices[key]` can.

use super::explainer::Explainer;
use super::inputs::LeadPair;
use super::trail::Trail;
use super::value_pair::ValuePair;
use super::values::{Verdict, compare_held};
use crate::error::Result;
use crate::syntax::statements::{Form, Node};
use crate::tools::diff::align::both;

/// The parts of an expression that decide which value it gives.
#[derive(Debug, Default, PartialEq)]
struct Selectors {
    /// By their indexes, in the order in which they are tried.
    children: Vec<usize>,
    /// The way down to the object that is picked from. It counts if the runs have different ones.
    owner: Option<&'static [usize]>,
}

impl Selectors {
    /// With `is_one_sided`, only one run has a value, and the owner is a selector in any case.
    fn of(node: &Node, is_one_sided: bool) -> Self {
        let (children, owner): (_, Option<&[usize]>) = match &node.form {
            Form::Item | Form::Attribute(_) if is_one_sided => (vec![1, 0], None),
            Form::Item | Form::Attribute(_) => (vec![1], Some(&[0])),
            Form::Call(_) if is_lookup(&node.children[0]) => (vec![1], Some(&[0, 0])),
            Form::If => (vec![1], None),
            Form::Logical { .. } => ((0..node.children.len().saturating_sub(1)).collect(), None),
            _ => return Self::default(),
        };
        Self { children, owner }
    }
}

fn is_lookup(function: &Node) -> bool {
    matches!(&function.form, Form::Attribute(name) if name == "get" || name == "pop")
}

fn child<'a>(leads: &LeadPair<'a>, index: usize) -> Option<LeadPair<'a>> {
    leads[0].child(index).zip(leads[1].child(index)).map(LeadPair::from)
}

impl<'a> Explainer<'_, 'a> {
    /// The trail through the first selector that certainly differs.
    pub(super) fn follow_selector(
        &mut self,
        leads: &LeadPair<'a>,
        values: &ValuePair,
    ) -> Result<Option<Trail>> {
        let node = &leads[0].node;
        let is_one_sided = values.held[0].is_some() != values.held[1].is_some();
        let Selectors { children, owner } = Selectors::of(node, is_one_sided);
        let mut selectors = Vec::from_iter(children.into_iter().filter_map(|at| child(leads, at)));
        if let Some(way) = owner
            && let Some(owner) = way.iter().try_fold(leads.clone(), |it, &at| child(&it, at))
            && self.were_made_separately(&self.held(&owner)?)?
        {
            selectors.push(owner);
        }
        for selector in selectors {
            let held = self.held(&selector)?;
            let is_unknown = held.iter().all(Option::is_none) && node.form != Form::Item;
            let verdict = compare_held(held.each_ref().map(Option::as_ref), "")?;
            if (is_unknown || matches!(verdict, Verdict::Differs(_)))
                && let Some(cause) = self.follow(selector)?.filter(Trail::is_certain)
            {
                let hops = both(|side| self.chains[side].as_fact(&leads[side], "selected"))?;
                return values.caused_by(&hops, cause).map(Some);
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::statements::Source;

    /// The source of the selectors, and of the owner.
    fn check(text: &str, is_one_sided: bool, children: &[&str], owner: Option<&str>) {
        let source = Source::parse(text);
        let root = &source.statements[0].roots[0];
        let found = Selectors::of(root, is_one_sided);
        let nodes = found.children.iter().filter_map(|&at| root.children.get(at));
        assert_eq!(Vec::from_iter(nodes.map(|it| source.text(it))), children, "{text}");
        let node = found.owner.map(|way| way.iter().fold(root, |it, &at| &it.children[at]));
        assert_eq!(node.map(|it| source.text(it)), owner, "{text}");
    }

    #[test]
    fn a_key_selects_from_its_container() {
        check("prices[key]", false, &["key"], Some("prices"));
        check("shop.prices.get(key, 0)", false, &["key"], Some("shop.prices"));
        check("queue.pop(at)", false, &["at"], Some("queue"));
        check("order.total", false, &[], Some("order"));
    }

    #[test]
    fn the_container_is_a_selector_if_one_run_lacks_the_item() {
        check("prices[key]", true, &["key", "prices"], None);
    }

    #[test]
    fn conditions_select_and_results_do_not() {
        check("a if test else b", false, &["test"], None);
        check("a or b or last", false, &["a", "b"], None);
        check("a + b", false, &[], None);
        check("get(key)", false, &[], None);
    }
}
