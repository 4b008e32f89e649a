//! Errors as users read them, with what to try next on the command line.

use ttd_replayer::Error;

pub fn advised(error: &Error) -> String {
    match error {
        Error::NoSteps => format!("{error}; select the code to record with `ttd record --include`"),
        Error::NoRoomForSteps => format!("{error}; record again with a larger --max-size"),
        Error::NoSuchProcess(_) => format!("{error}; `ttd info` lists them"),
        _ => error.to_string(),
    }
}

/// An error and its causes, outermost first.
pub fn with_causes(error: &anyhow::Error) -> String {
    let causes = error.chain().map(|it| it.downcast_ref().map_or_else(|| it.to_string(), advised));
    Vec::from_iter(causes).join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_follows_the_cause_that_it_is_for() {
        let error = anyhow::Error::from(Error::NoSuchProcess(7)).context("bug.ttd");
        assert_eq!(with_causes(&error), "bug.ttd: there is no process 7; `ttd info` lists them");
        assert!(advised(&Error::NoSteps).ends_with("`ttd record --include`"));
        assert_eq!(advised(&Error::Interrupted), "interrupted");
    }
}
