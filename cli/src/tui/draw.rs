//! Lays the panes out and draws them.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Clear, Paragraph, Widget, Wrap};
use ttd_format::Step;
use ttd_replayer::Event;
use ttd_replayer::session::StackEntry;

use super::app::{App, Notice, Pane};
use super::theme::{self, span};
use super::{keys, lists, source};

const SMALLEST: (u16, u16) = (40, 12);
/// From this width on, the variables and the stack are beside the source.
const WIDE: u16 = 120;
/// The rows of source that stay in view on each side of the cursor.
const CONTEXT: usize = 3;

pub fn draw(app: &mut App, frame: &mut Frame<'_>) {
    let (area, buffer) = (frame.area(), frame.buffer_mut());
    app.titles.clear();
    app.cursors.iter_mut().for_each(|cursor| cursor.area = Rect::ZERO);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        let text = format!("ttd needs {}x{} or more. q quits.", SMALLEST.0, SMALLEST.1);
        return Paragraph::new(text).wrap(Wrap { trim: true }).render(area, buffer);
    }
    app.fit_answer(area.width);
    let (status, rows) = status(app, area.width);
    let [body, notes, timeline, bottom] =
        Layout::vertical([Fill(1), Length(rows), Length(1), Length(1)]).areas(area);
    panes(app, body, buffer);
    status.render(notes, buffer);
    self::timeline(app, timeline, buffer);
    let cursor = bottom_line(app, bottom, buffer);
    if app.help {
        help(area, buffer);
    }
    if !app.colour {
        buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
    }
    if let Some(column) = cursor {
        frame.set_cursor_position((column, bottom.y));
    }
}

fn panes(app: &mut App, area: Rect, buffer: &mut Buffer) {
    app.is_wide = area.width >= WIDE;
    if app.is_wide && app.tab == Pane::Stack {
        app.tab = Pane::Output;
    } else if !app.is_wide && app.focus == Pane::Stack {
        app.tab = Pane::Stack;
    }
    let wanted = if app.answer_is_open { app.answer.len() + 1 } else { 0 };
    let answer_rows = wanted.min(usize::from(area.height) * 2 / 5) as u16;
    let tabs = &[Pane::Stack, Pane::Output, Pane::Calls, Pane::Threads][usize::from(app.is_wide)..];
    if app.is_wide {
        let lower = Length(answer_rows.max(area.height / 4));
        let [upper, lower] = Layout::vertical([Fill(1), lower]).areas(area);
        let [source, side] = split(upper, 62, buffer);
        let stack_rows = (app.view.scene.stack.len() as u16)
            .saturating_add(1)
            .clamp(5, (side.height / 3).max(5));
        let [variables, stack] = Layout::vertical([Fill(1), Length(stack_rows)]).areas(side);
        pane(app, &[Pane::Source], source, buffer);
        pane(app, &[Pane::Variables], variables, buffer);
        pane(app, &[Pane::Stack], stack, buffer);
        pane(app, if app.answer_is_open { &[Pane::Answer] } else { tabs }, lower, buffer);
    } else {
        let middle = Length((area.height - answer_rows) * 2 / 5);
        let [source, middle, answer] =
            Layout::vertical([Fill(1), middle, Length(answer_rows)]).areas(area);
        pane(app, &[Pane::Source], source, buffer);
        let [variables, side] = split(middle, 49, buffer);
        pane(app, &[Pane::Variables], variables, buffer);
        pane(app, tabs, side, buffer);
        pane(app, &[Pane::Answer], answer, buffer);
    }
}

/// Two areas side by side, with a rule between them.
fn split(area: Rect, percent: u16, buffer: &mut Buffer) -> [Rect; 2] {
    let [left, rule, right] =
        Layout::horizontal([Percentage(percent), Length(1), Fill(1)]).areas(area);
    for row in rule.rows() {
        span(if row.y == rule.y { "┬" } else { "│" }, theme::FAINT).render(row, buffer);
    }
    [left, right]
}

fn title(app: &App, pane: Pane) -> String {
    let place = &app.view.scene.place;
    match pane {
        Pane::Source => {
            let full = app.view.paths.place(place);
            let name = place.file.rsplit('/').next().unwrap_or_default();
            let short =
                || format!("{} in {}", app.view.paths.line(name, place.line), place.function);
            if full.len() > 60 { short() } else { full }
        }
        Pane::Answer => app.question.clone(),
        _ => format!("{pane:?}"),
    }
}

/// Draws the titles of the panes that share an area, and the rows of the one in front.
fn pane(app: &mut App, sharing: &[Pane], area: Rect, buffer: &mut Buffer) {
    if area.is_empty() {
        return;
    }
    let front = if let [only] = sharing { *only } else { app.tab };
    let [mut top, area] = Layout::vertical([Length(1), Fill(1)]).areas(area);
    span("─".repeat(top.width.into()), theme::FAINT).render(top, buffer);
    for &pane in sharing {
        let style = match pane {
            _ if pane == app.focus => theme::ACCENT.patch(theme::SELECTED),
            _ if pane == front => theme::STRONG,
            _ => theme::FAINT,
        };
        let gap = if sharing.len() > 1 && pane != front && !app.is_wide { "" } else { " " };
        let label = span(format!(" {} {}{gap}", pane as usize + 1, title(app, pane)), style);
        let [own, rest] = Layout::horizontal([Length(width(label.width())), Fill(1)]).areas(top);
        Clear.render(own, buffer);
        label.render(own, buffer);
        app.titles.push((own, pane));
        top = rest;
    }
    rows(app, front, area, buffer);
}

fn rows(app: &mut App, pane: Pane, area: Rect, buffer: &mut Buffer) {
    let (count, height) = (lists::count(app, pane), usize::from(area.height));
    let is_focused = app.focus == pane;
    if pane == Pane::Source && std::mem::take(&mut app.has_moved) {
        app.cursor(pane).left = source::pan_to_failure(&app.view.scene, area.width);
    }
    let cursor = app.cursor(pane);
    cursor.area = area;
    if count == 0 || height == 0 {
        return span(format!(" {}", lists::placeholder(pane)), theme::FAINT).render(area, buffer);
    }
    cursor.row = cursor.row.min(count - 1);
    let context = match pane {
        Pane::Source => CONTEXT,
        Pane::Answer => 2,
        Pane::Calls | Pane::Variables => 1,
        _ => 0,
    };
    let context = context.min((height - 1) / 2);
    if pane == Pane::Source && !(cursor.top..cursor.top + height).contains(&cursor.row) {
        // After a jump, what led up to the line matters more than what follows it.
        cursor.top = cursor.row.saturating_sub(height * 2 / 3);
    }
    let lowest = (cursor.row + context + 1).saturating_sub(height);
    cursor.top = cursor
        .top
        .max(lowest)
        .min(cursor.row.saturating_sub(context))
        .min(count.saturating_sub(height));
    let cursor = *cursor;

    let items = lists::items(app, pane, cursor.top..cursor.top + height);
    for ((item, row), index) in items.into_iter().zip(area.rows()).zip(cursor.top..) {
        let [margin, text] =
            Layout::horizontal([Length(width(item.margin.width())), Fill(1)]).areas(row);
        let is_cut = item.line.width() > cursor.left + usize::from(text.width);
        item.margin.render(margin, buffer);
        Paragraph::new(item.line).scroll((0, width(cursor.left))).render(text, buffer);
        if is_cut {
            buffer[(row.right() - 1, row.y)].set_symbol("…");
        }
        match pane {
            _ if index != cursor.row => {}
            Pane::Source if is_focused => buffer.set_style(margin, theme::SELECTED),
            _ if is_focused => {
                let even =
                    theme::SELECTED.fg(Color::Reset).remove_modifier(theme::FAINT.add_modifier);
                buffer.set_style(row, even);
            }
            _ => {}
        }
    }
    if pane != Pane::Source && count > height {
        let place = span(format!(" {}/{count} ", cursor.row + 1), theme::FAINT);
        let start = area.right().saturating_sub(width(place.width()));
        if app.titles.last().is_some_and(|title| title.0.right() <= start) {
            buffer.set_span(start, area.y - 1, &place, area.width);
        }
    }
}

fn width(columns: usize) -> u16 {
    columns.try_into().unwrap_or(u16::MAX)
}

/// What there is to say about the step or the last key, and the rows that it needs.
fn status(app: &App, columns: u16) -> (Paragraph<'static>, u16) {
    let is_bad = matches!(app.view.scene.stop.event, Event::Raise | Event::Unwind);
    let text = match &app.notice {
        Some(Notice::Error(message)) => span(format!("error: {message}"), theme::ERROR),
        Some(Notice::Plain(message)) => span(message, theme::STRONG),
        None if app.view.scene.place.line == Some(0) => span(
            "This file is about to run. Press → to step into it, or G for the end.",
            theme::STRONG,
        ),
        None if app.view.notes.is_empty()
            && app.view.scene.place.frame != app.view.scene.stop.place.frame =>
        {
            span("This frame is waiting at the marked line.", theme::FAINT)
        }
        None if app.view.notes.is_empty() => span("The marked line is about to run.", theme::FAINT),
        None => span(app.view.notes.join("  "), if is_bad { theme::ERROR } else { theme::STRONG }),
    };
    let rows = match text.width() {
        needed if needed <= columns.into() => 1,
        // Wrapping at words leaves the ends of rows empty.
        needed => (needed + 12).div_ceil(columns.into()).min(3),
    };
    (Paragraph::new(text).wrap(Wrap { trim: true }), width(rows))
}

fn grouped(step: Step) -> String {
    let digits = step.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(",")
}

fn timeline(app: &mut App, area: Rect, buffer: &mut Buffer) {
    let scene = &app.view.scene;
    let (overview, stop) = (&scene.overview, &scene.stop);
    let last = grouped(Step(overview.steps.end.0.saturating_sub(1)));
    let process = scene.process.map_or_default(|number| format!("process {number}, "));
    let label = Line::from(vec![
        span(format!("{process}step {:>1$}", grouped(stop.step), last.len()), theme::STRONG),
        span(format!(" of {last} "), theme::FAINT),
    ]);
    let thread = (stop.thread > 1).then(|| format!(" thread {}", stop.thread));
    // `thread N` shows a stack that is not the running one.
    let is_running = scene.stack.iter().any(|entry| matches!(entry, StackEntry::Recorded { place, .. } if place.frame == stop.place.frame));
    let owner = stop.task.as_ref().map(|name| format!(" {name}")).or(thread).filter(|_| is_running);
    let owner = span(owner.unwrap_or_default(), theme::NAME);
    let [left, bar] =
        Layout::horizontal([Length(width(label.width()).min(area.width - 4)), Fill(1)]).areas(area);
    label.render(left, buffer);
    // On the source's rule, since the bar must not change length while it is dragged.
    let source = app.cursors[Pane::Source as usize].area;
    let start = source.right().saturating_sub(width(owner.width()) + 1);
    if app.titles.first().is_some_and(|title| title.0.right() <= start) && owner.width() > 0 {
        buffer.set_stringn(
            start,
            0,
            format!("{} ", owner.content),
            usize::MAX,
            theme::NAME.remove_modifier(theme::FAINT.add_modifier),
        );
    }

    let slot = |step| overview.slot(step, bar.width.into()) as usize;
    let mut cells = vec![("─", theme::FAINT); bar.width.into()];
    cells[..slot(stop.step)].fill(("━", theme::NAME));
    let mut put = |steps: &[Step], symbol, style: Style| {
        steps.iter().for_each(|&step| cells[slot(step)] = (symbol, style));
    };
    put(&overview.raises, "!", theme::STDERR);
    put(&overview.marks, "◆", theme::MARK);
    put(&scene.marks, "◆", theme::MARK);
    put(scene.crash.as_slice(), "✗", theme::ERROR);
    put(app.search.map(|search| search.0).as_slice(), "○", theme::CHANGED);
    put(&[stop.step], "█", theme::ACCENT);
    Line::from_iter(cells.into_iter().map(|(symbol, style)| span(symbol, style)))
        .render(bar, buffer);
    app.timeline = bar;
}

/// Returns the column of the text cursor, if it shows.
fn bottom_line(app: &App, area: Rect, buffer: &mut Buffer) -> Option<u16> {
    let hint = |(key, what): (&str, &str)| {
        [span(key, theme::ACCENT), span(format!(" {what}  "), theme::PLAIN)]
    };
    if app.typing {
        let mut line =
            Line::from(vec![span(":", theme::ACCENT), span(&app.input.before, theme::PLAIN)]);
        let column = width(line.width());
        let hidden = column.saturating_sub(area.width - 1);
        line.push_span(span(&app.input.after, theme::PLAIN));
        if line.width() == 1 {
            line.push_span(span(
                " p EXPR, why EXPR, break LINE, help...  Tab completes, Esc leaves",
                theme::FAINT,
            ));
        }
        Paragraph::new(line).scroll((0, hidden)).render(area, buffer);
        return Some(column - hidden);
    }
    if let Some((reached, time)) = app.search {
        let text =
            format!("Searching, at step {} ({:.1} s)  ", grouped(reached), time.as_secs_f32());
        let spans = [span(text, theme::CHANGED)].into_iter().chain(hint(("Esc", "cancels")));
        Line::from_iter(spans).render(area, buffer);
        return None;
    }
    let always = Line::from_iter([("?", "help"), ("q", "quit")].into_iter().flat_map(hint));
    let [left, right] =
        Layout::horizontal([Fill(1), Length(width(always.width()) - 2)]).areas(area);
    let mut line = Line::default();
    for spans in keys::hints(app.focus).map(hint) {
        if line.width() + spans.iter().map(Span::width).sum::<usize>() <= left.width.into() {
            line.extend(spans);
        } else {
            break;
        }
    }
    line.render(left, buffer);
    always.render(right, buffer);
    None
}

fn help(screen: Rect, buffer: &mut Buffer) {
    let group = |&(name, bindings): &(&str, &[keys::KeyBinding])| {
        let pad = bindings.iter().map(|binding| binding.label.chars().count()).max().unwrap_or(0);
        let rows = bindings.iter().map(|binding| {
            Line::from(vec![
                span(format!(" {:pad$} ", binding.label), theme::ACCENT),
                span(binding.help, theme::PLAIN),
            ])
        });
        let heading = Line::from(span(format!(" {name}"), theme::STRONG));
        Vec::from_iter([heading].into_iter().chain(rows).chain([Line::default()]))
    };
    let legend = [
        (" █ ", "this step  ", theme::ACCENT, "! ", "exception", theme::STDERR),
        (" ◆ ", "mark       ", theme::MARK, "✗ ", "crash", theme::ERROR),
        (" * ", "changed    ", theme::CHANGED, "● ", "breakpoint", theme::ERROR),
        (" ◂ ", "what the line set when it last ran", theme::VALUE, "", "", theme::PLAIN),
    ];
    let legend = legend.map(|(one, means, style, other, other_means, other_style)| {
        Line::from(vec![
            span(one, style),
            span(means, theme::PLAIN),
            span(other, other_style),
            span(other_means, theme::PLAIN),
        ])
    });
    let signs = [span(" Signs", theme::STRONG).into()].into_iter().chain(legend);
    let left = Vec::from_iter(group(&keys::GROUPS[0]).into_iter().chain(signs));
    let right = Vec::from_iter(keys::GROUPS[1..].iter().flat_map(group));

    let size = Rect::new(0, 0, 80, width(left.len().max(right.len())) + 2).intersection(screen);
    let area =
        Rect { x: (screen.width - size.width) / 2, y: (screen.height - size.height) / 2, ..size };
    let block = Block::bordered().title(" Keys ").title_bottom(" Any key closes this ");
    let columns: [_; 2] = Layout::horizontal([Fill(1); 2]).areas(block.inner(area));
    Clear.render(area, buffer);
    block.render(area, buffer);
    Paragraph::new(left).render(columns[0], buffer);
    Paragraph::new(right).render(columns[1], buffer);
}
