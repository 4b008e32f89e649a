//! Which inputs of a value are followed, and with which of the other run's.

use crate::analysis::why::How;
use crate::analysis::why::leads::{Held, Hop, Lead};
use crate::analysis::why::moment::Moment;
use crate::error::Result;
use crate::state::View;
use crate::store::Value;
use crate::syntax::statements::Form;

pub type LeadPair<'a> = [Lead<'a>; 2];

/// Joins leads that read alike. One that only one run follows is looked at in the other too.
pub fn pair_up<'a>(leads: [Vec<Lead<'a>>; 2], moments: [&Moment<'a>; 2]) -> Vec<LeadPair<'a>> {
    let same_expression_in = |lead: &Lead<'a>, moment: &Moment<'a>| {
        let nodes = moment.source.nodes_on(*moment.lines.as_ref()?.start());
        let label = lead.label();
        let node =
            nodes.into_iter().find(|it| it.form == lead.node.form && moment.label(it) == label)?;
        Some([Lead::new(&lead.moment, &lead.node), Lead::new(moment, node)])
    };
    let ([ours, mut theirs], mut pairs) = (leads, Vec::new());
    for lead in ours {
        pairs.extend(match theirs.iter().position(|other| other.label() == lead.label()) {
            Some(position) if theirs[position].sought.path == lead.sought.path => {
                Some([lead, theirs.remove(position)])
            }
            Some(position) => {
                Some([lead, theirs.remove(position)].map(|it| Lead::new(&it.moment, &it.node)))
            }
            None => same_expression_in(&lead, moments[1]),
        });
    }
    let rest = theirs.iter().filter_map(|lead| same_expression_in(lead, moments[0]));
    pairs.extend(rest.map(|[theirs, ours]| [ours, theirs]));
    pairs
}

/// Whether it is a call that neither the trace nor the evaluator can see into.
pub fn is_opaque_call(lead: &Lead<'_>, hop: &Hop<'_>) -> Result<bool> {
    Ok(matches!(lead.node.form, Form::Call(_))
        && hop
            .facts
            .last()
            .is_some_and(|it| matches!(it.link.how, How::Unrecorded | How::Computed))
        && lead.moment.evaluate(&lead.node)?.is_none())
}

pub fn is_path(held: &Option<Held>) -> Result<bool> {
    let Some((value, state)) = held else { return Ok(false) };
    Ok(match state.view(value)? {
        View::Plain(Value::Str(text), _) => text.starts_with(b"/") && !text.contains(&b'\n'),
        view => view.type_name().ends_with("PosixPath"),
    })
}
