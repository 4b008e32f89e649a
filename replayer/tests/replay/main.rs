//! Replays token streams that a model of the recorder writes.

mod commands;
mod expressions;
mod model;
mod states;
mod values;
