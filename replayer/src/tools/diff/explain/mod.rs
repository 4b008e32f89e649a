//! Chooses the difference that matters between two aligned runs, and follows it back.
//!
//! `headline` chooses a parting, a last value or a line of output. From there [`Explainer`] follows
//! `why` through both runs one hop at a time, and keeps the inputs that differ as a trail of clues.

mod answer;
mod bisection;
mod comprehensions;
mod excerpt;
mod explainer;
pub mod headline;
mod hops;
mod inputs;
mod noise;
mod parting;
pub mod printed;
mod selection;
mod stores;
mod trail;
mod value_pair;
mod values;

pub use answer::*;
pub use explainer::Explainer;
