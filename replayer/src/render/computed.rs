//! Values that an expression computed, around the recorded ones that they hold.

use ttd_format::object::Kind;

use super::{Node, Renderer};
use crate::eval::{Container, Side, Term};
use crate::{Result, State};

pub(crate) fn render(state: &State, term: &Term, budget: usize, width: usize) -> Result<String> {
    let mut out = String::new();
    Renderer { state, budget, path: Vec::new() }.term(term)?.write(&mut out, 0, width);
    Ok(out)
}

impl Renderer<'_> {
    fn term(&mut self, term: &Term) -> Result<Node> {
        Ok(self.description(&match term {
            Term::Value(value) => return self.value(value),
            Term::Container(container) => {
                let (open, close) = container.brackets();
                return Ok(Node::new(open.into(), self.terms(container, None)?, close));
            }
            Term::View(side, dict) => {
                let mut elements = self.terms(dict, Some(*side))?;
                elements
                    .extend(dict.require_whole().err().map(|_| Node::leaf("<more not recorded>")));
                return Ok(Node::new(format!("{}([", side.type_name()), elements, "])"));
            }
            Term::Range(range) => range.repr(),
            Term::Slice(_) => "<slice>".into(),
            Term::Class(name) => format!("<class '{name}'>"),
            Term::Function(name) => format!("<built-in function {name}>"),
            Term::Method(_, name) => format!("<built-in method {name}>"),
            Term::Lambda(..) => "<function <lambda>>".into(),
            Term::Iterator(iterator) => format!("<{} object>", iterator.type_name),
        }))
    }

    fn terms(&mut self, container: &Container, side: Option<Side>) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for slot in container.occupied() {
            if self.budget == 0 {
                nodes.push(Node::leaf("..."));
                break;
            }
            self.spend(2);
            let mut node = self.term(&container.element(slot, side.unwrap_or(Side::Keys)))?;
            if container.kind == Kind::Dict && side.is_none() {
                node = self.term(&container.slot(slot + 1))?.between(&(node.line() + ": "), "");
            }
            nodes.push(node);
        }
        Ok(nodes)
    }
}
