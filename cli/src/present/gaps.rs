//! What a search could not see, as a sentence.

use ttd_replayer::search::gaps::{Gap, GapCause, Gaps};

/// `sought` is what the search was for, as in "Changes".
pub fn gaps(gaps: &Gaps, sought: &str) -> impl Iterator<Item = String> {
    gaps.iter().map(move |gap| match (gap.breakpoint, gap.cause) {
        (Some(number), _) => {
            format!("Breakpoint {number} may have missed a stop: {}.", reason(gap))
        }
        (_, GapCause::NoBytecode) => format!("A later clause may have caught it: {}.", reason(gap)),
        _ => format!("{sought} may be missing: {}.", reason(gap)),
    })
}

fn reason(Gap { cause, first, last, name, .. }: &Gap) -> String {
    let (steps, when) = match first == last {
        true => (format!("step {first}"), format!("at step {first}")),
        false => (format!("steps {first} to {last}"), format!("within steps {first} to {last}")),
    };
    match cause {
        GapCause::Dropped => format!("the trace has dropped {steps}"),
        GapCause::Lost => format!("the trace is damaged {when}"),
        GapCause::CutShort => format!("the run went on after step {last}, where the trace ends"),
        GapCause::Uncertain => format!("a value is uncertain {when}"),
        GapCause::Omitted => format!("part of a value was not recorded {when}"),
        GapCause::Redacted => format!("some text is redacted {when}"),
        GapCause::NeedsCode => format!("only running code would give the value {when}"),
        GapCause::Limit => format!("there is more than ttd follows {when}"),
        GapCause::Rebound => format!(
            "`{}` holds something else at step {first}, and only what it held when you asked is followed",
            name.as_deref().unwrap_or_default()
        ),
        GapCause::NoBytecode => format!("the trace has no bytecode to follow a raise {when}"),
    }
}
