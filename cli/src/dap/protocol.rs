//! The part of the protocol's schema that the adapter uses.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::transport::Request;

impl Request {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let none = json!({});
        let arguments = if self.arguments.is_null() { &none } else { &self.arguments };
        serde_path_to_error::deserialize(arguments)
            .map_err(|error| anyhow!("bad arguments to {}: {error}", self.command))
    }
}

pub fn capabilities() -> Value {
    let filter = |name: &str, label: &str, description: &str| {
        json!({
            "filter": name,
            "label": label,
            "description": description,
            "default": name == "uncaught",
            "supportsCondition": true,
            "conditionDescription": "Classes, such as: KeyError, shop.SoldOut",
        })
    };
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsStepBack": true,
        "supportsRestartRequest": true,
        "supportsRestartFrame": true,
        "supportsGotoTargetsRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsLogPoints": true,
        "supportsExceptionFilterOptions": true,
        "supportsExceptionInfoRequest": true,
        "supportsDelayedStackTraceLoading": true,
        "supportsEvaluateForHovers": true,
        "supportsClipboardContext": true,
        "supportsCompletionsRequest": true,
        "supportsLoadedSourcesRequest": true,
        "supportsCancelRequest": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [
            filter("raised", "Raised Exceptions", "Stop where an exception is raised"),
            filter("uncaught", "Uncaught Exceptions", "Stop at the exception that ended the run"),
        ],
    })
}

/// Declares structs whose fields are in camel case on the wire.
macro_rules! messages {
    ($derived:tt $($(#[$attribute:meta])* $name:ident { $($(#[$own:meta])* $field:ident: $kind:ty,)* })*) => {$(
        #[derive $derived]
        #[serde(rename_all = "camelCase")]
        $(#[$attribute])*
        pub struct $name { $($(#[$own])* pub $field: $kind,)* }
    )*};
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PathFormat {
    Uri,
    /// The protocol leaves the list of formats open.
    #[default]
    #[serde(other)]
    Path,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Filter {
    Indexed,
    Named,
}

messages! {
    (Clone, Deserialize)

    /// The arguments of `initialize`.
    #[derive(Copy, Default)]
    Client {
        lines_start_at1: Option<bool>,
        columns_start_at1: Option<bool>,
        path_format: Option<PathFormat>,
        supports_progress_reporting: Option<bool>,
    }
    Launch {
        trace: Option<PathBuf>,
        process: Option<u32>,
        program: Option<PathBuf>,
        module: Option<String>,
        args: Option<Vec<String>>,
        cwd: Option<PathBuf>,
        env: Option<BTreeMap<String, Option<String>>>,
        python: Option<PathBuf>,
        record_args: Option<Vec<String>>,
        output: Option<PathBuf>,
        no_debug: Option<bool>,
    }
    Cancel {
        request_id: Option<i64>,
        progress_id: Option<String>,
    }
    OfThread {
        thread_id: u64,
    }
    OfFrame {
        frame_id: u64,
    }
    StackTrace {
        thread_id: u64,
        start_frame: Option<usize>,
        levels: Option<usize>,
    }
    Variables {
        variables_reference: u64,
        filter: Option<Filter>,
        start: Option<usize>,
        count: Option<usize>,
    }
    Evaluate {
        expression: String,
        frame_id: Option<u64>,
        context: Option<String>,
    }
    Completions {
        text: String,
        frame_id: Option<u64>,
        line: Option<u32>,
        column: u32,
    }
    OfSource {
        source: Option<Source>,
        source_reference: Option<u64>,
    }
    GotoTargets {
        source: Source,
        line: u32,
    }
    Goto {
        target_id: u64,
    }
    SetBreakpoints {
        source: Source,
        breakpoints: Option<Vec<Wanted>>,
        /// Deprecated in favour of `breakpoints`.
        lines: Option<Vec<u32>>,
    }
    /// The arguments of `setFunctionBreakpoints` and `setDataBreakpoints`.
    SetOthers {
        breakpoints: Vec<Wanted>,
    }
    /// A breakpoint on a `line`, a function's `name`, a `data_id` or a `filter_id`.
    #[derive(Default, PartialEq)]
    Wanted {
        line: Option<u32>,
        name: Option<String>,
        data_id: Option<String>,
        access_type: Option<String>,
        filter_id: Option<String>,
        condition: Option<String>,
        hit_condition: Option<String>,
        log_message: Option<String>,
    }
    SetExceptionBreakpoints {
        filters: Vec<String>,
        filter_options: Option<Vec<Wanted>>,
    }
    DataBreakpointInfo {
        name: String,
        variables_reference: Option<u64>,
        frame_id: Option<u64>,
    }
}

messages! {
    (Clone, Default, Serialize)

    #[derive(Deserialize)]
    Source {
        name: Option<String>,
        path: Option<String>,
        source_reference: Option<u64>,
        origin: Option<String>,
    }
    Thread {
        id: u64,
        name: String,
    }
    StackFrame {
        id: u64,
        name: String,
        source: Option<Source>,
        line: u32,
        column: u32,
        end_line: Option<u32>,
        end_column: Option<u32>,
        can_restart: bool,
        presentation_hint: Option<&'static str>,
    }
    Scope {
        name: &'static str,
        presentation_hint: Option<&'static str>,
        variables_reference: u64,
        expensive: bool,
    }
    Variable {
        name: String,
        value: String,
        r#type: Option<String>,
        evaluate_name: Option<String>,
        variables_reference: u64,
        indexed_variables: Option<usize>,
        named_variables: Option<usize>,
    }
    Evaluated {
        result: String,
        r#type: Option<String>,
        variables_reference: u64,
        indexed_variables: Option<usize>,
        named_variables: Option<usize>,
    }
    CompletionItem {
        label: String,
        r#type: &'static str,
        start: u32,
        length: u32,
    }
    Breakpoint {
        id: Option<u32>,
        verified: bool,
        message: Option<String>,
        reason: Option<&'static str>,
        line: Option<u32>,
    }
    GotoTarget {
        id: u64,
        label: String,
        line: u32,
    }
    Stopped {
        reason: &'static str,
        description: String,
        text: Option<String>,
        thread_id: u64,
        all_threads_stopped: bool,
        hit_breakpoint_ids: Option<[u32; 1]>,
    }
}

impl Client {
    /// A line that counts from 1, as the client counts it.
    pub fn line(&self, line: u32) -> u32 {
        line.max(1) - u32::from(self.lines_start_at1 == Some(false))
    }

    pub fn own_line(&self, line: u32) -> u32 {
        line.saturating_add(u32::from(self.lines_start_at1 == Some(false)))
    }

    /// The column that follows the start of a line.
    pub fn column(&self, before: &str) -> u32 {
        before.encode_utf16().count() as u32 + u32::from(self.columns_start_at1 != Some(false))
    }
}
