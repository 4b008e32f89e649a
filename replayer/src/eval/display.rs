//! Values that an expression computed, around the recorded ones that they hold.

use ttd_format::object::Kind;

use super::evaluator::Evaluator;
use super::{Container, Side, Term};
use crate::error::Result;
use crate::render::{Renderer, TextNode};
use crate::state::State;

pub(crate) fn render(state: &State, term: &Term, budget: usize, width: usize) -> Result<String> {
    let mut out = String::new();
    node(&mut Renderer::new(state, budget), term)?.write(&mut out, 0, width);
    Ok(out)
}

fn node(renderer: &mut Renderer<'_>, term: &Term) -> Result<TextNode> {
    Ok(renderer.description(&match term {
        Term::Value(value) => return renderer.value(value),
        Term::Container(container) => {
            let (open, close) = container.brackets();
            return Ok(TextNode::new(open.into(), elements(renderer, container, None)?, close));
        }
        Term::View(side, dict) => {
            let name = Evaluator::new(renderer.state, None).type_name(term)?;
            let mut elements = elements(renderer, dict, Some(*side))?;
            elements
                .extend(dict.require_whole().err().map(|_| TextNode::leaf("<more not recorded>")));
            return Ok(TextNode::new(format!("{name}(["), elements, "])"));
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

fn elements(
    renderer: &mut Renderer<'_>,
    container: &Container,
    side: Option<Side>,
) -> Result<Vec<TextNode>> {
    let mut nodes = Vec::new();
    for slot in container.occupied() {
        if renderer.budget == 0 {
            nodes.push(TextNode::leaf("..."));
            break;
        }
        renderer.spend(2);
        let mut element = node(renderer, &container.element(slot, side.unwrap_or(Side::Keys)))?;
        if container.kind == Kind::Dict && side.is_none() {
            element =
                node(renderer, &container.slot(slot + 1))?.between(&(element.line() + ": "), "");
        }
        nodes.push(element);
    }
    Ok(nodes)
}
