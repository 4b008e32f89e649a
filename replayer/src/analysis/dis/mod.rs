//! A code object's bytecode, laid out as the recording Python's `dis.dis(code, depth=0)` does.

use std::collections::BTreeSet;

use serde::Serialize;
use ttd_format::bytecode::handlers;

use crate::error::{Error, Result};
use crate::state::Frame;
use crate::store::instruction;
pub(crate) use instruction::decode;

const NAME_WIDTH: usize = 20;
const ARGUMENT_WIDTH: usize = 5;
const NO_LINE: &str = "  --";

#[derive(Clone, Debug, Serialize)]
pub struct Disassembly {
    pub function: String,
    pub lines: Vec<String>,
    /// The index of the line that is marked with `-->`.
    pub current: Option<usize>,
}

pub fn disassemble(frame: &Frame<'_>) -> Result<Disassembly> {
    let code = frame.code;
    let minor = instruction::minor(frame.timeline());
    let instructions = decode(frame.timeline(), code)?;
    let handlers = handlers::decode(&code.exception_table)
        .ok_or(Error::Malformed("an exception table is malformed"))?;
    // From 3.13, `dis` shows labels in place of offsets.
    let labelled = minor >= 13;

    let mut targets: BTreeSet<usize> = instructions.iter().filter_map(|it| it.target).collect();
    for (range, handler) in &handlers {
        targets.insert(handler.target);
        targets.extend(labelled.then_some([range.start, range.end]).into_iter().flatten());
    }
    let targets = Vec::from_iter(targets);
    let name_of = |unit: usize| match targets.binary_search(&unit) {
        Ok(index) if labelled => format!("L{}", index + 1),
        _ => (2 * unit).to_string(),
    };

    let source_lines = || code.spans.iter().map(|span| span.position.line);
    let line_width = match source_lines().flatten().filter(|&line| line > 0 || !labelled).max() {
        None => 0,
        Some(last) if labelled && source_lines().any(|line| line.is_none()) => {
            digits(last as usize).max(NO_LINE.len())
        }
        Some(last) => digits(last as usize).max(3),
    };

    let (mut lines, mut current, mut last_line) = (Vec::new(), None, None);
    for instruction in &instructions {
        let mut fields = Vec::new();
        let line = code.position(instruction.at as u32).line;
        let starts_line = last_line != Some(line) && (labelled || line.is_some());
        if line_width > 0 {
            let mut number = String::new();
            if starts_line {
                lines.extend((instruction.at > 0).then(String::new));
                number = line.map_or_else(|| NO_LINE.into(), |line| line.to_string());
                last_line = Some(line);
            }
            fields.push(format!("{number:>line_width$}"));
        }
        let is_current = instruction.covers(frame.at);
        let pointer = if is_current { "-->" } else { "   " };
        let is_target = targets.binary_search(&instruction.at).is_ok();
        if labelled {
            let label = if is_target { name_of(instruction.at) + ":" } else { String::new() };
            fields.push(format!("{label:>0$} {pointer}", 4 + digits(targets.len())));
        } else {
            let width = digits(code.bytecode.len().saturating_sub(2)).max(4);
            let arrows = if is_target { ">>" } else { "  " };
            fields.push(format!("{pointer} {arrows} {:>width$}", 2 * instruction.at));
        }
        let name = instruction.row.name;
        fields.push(format!("{name:NAME_WIDTH$}"));
        if let Some(argument) = instruction.argument {
            let excess = if labelled { name.len().saturating_sub(NAME_WIDTH) } else { 0 };
            fields.push(format!("{argument:>0$}", ARGUMENT_WIDTH.saturating_sub(excess)));
            let meaning = match instruction.target {
                Some(target) if name == "END_ASYNC_FOR" => format!("from {}", name_of(target)),
                Some(target) => format!("to {}", name_of(target)),
                None => instruction.meaning(code).unwrap_or_default(),
            };
            fields.extend((!meaning.is_empty()).then(|| format!("({meaning})")));
        }
        current = current.or(is_current.then_some(lines.len()));
        lines.push(fields.join(" ").trim_end().into());
    }

    lines.extend((!handlers.is_empty()).then(|| "ExceptionTable:".into()));
    for (range, handler) in &handlers {
        let end = if labelled { range.end } else { range.end.saturating_sub(1) };
        let [start, end, target] = [range.start, end, handler.target].map(name_of);
        let lasti = if handler.pushes_position { " lasti" } else { "" };
        lines.push(format!("  {start} to {end} -> {target} [{}]{lasti}", handler.depth));
    }
    Ok(Disassembly { function: code.qualname.clone(), lines, current })
}

fn digits(number: usize) -> usize {
    number.to_string().len()
}
