//! Presses keys on a real session, and compares the screen with the files in `snapshots/`.

#[allow(dead_code)]
#[path = "../../../replayer/tests/replay/model.rs"]
mod model;

use std::cell::RefCell;

use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, KeyCode, MouseButton, MouseEvent, MouseEventKind};
use ratatui::style::Color;
use ttd_format::object::Kind;
use ttd_format::{Step, Stream, Token};
use ttd_replayer::text::is_terminal_control;
use ttd_replayer::{Command, Event, Session, Value};

use super::app::App;
use super::draw::draw;
use super::worker::{Job, Worker};
use model::{Model, text};

const CONTROL_CODES: &str = "\x1b[2J\x07\u{9b}\u{202e}";

/// `main` holds a long list, prints, and makes 40 calls over several chunks. The last one raises.
fn session() -> Session {
    let mut model = Model::new();
    model.call(0, text(CONTROL_CODES));
    model.line(1);
    let items = Vec::from_iter((0..100_000).map(Value::Int));
    let list = model.snapshot(1, Kind::List, &[], &items);
    model.store(1, list);
    model.line(2);
    let printed = text(&format!("one\ntwo{CONTROL_CODES}\n"));
    model.put(Token::Output { stream: Stream::Stdout, ago: 0 }, &[printed]);
    for round in 0..40 {
        model.line(3);
        model.call(1, Value::Int(round));
        model.line(1);
        model.store(2, Value::Int(round * 2));
        if round % 7 == 0 {
            model.chunk();
        }
        model.line(2);
        if round == 39 {
            model.raise(text("boom"));
        } else {
            model.leave(Event::Return);
        }
    }
    Session::open(&model.timeline()).unwrap()
}

struct Driver {
    app: App,
    worker: Worker,
    terminal: Terminal<TestBackend>,
}

impl Driver {
    fn new(width: u16, height: u16, colour: bool) -> Self {
        let mut worker = Worker::new(session());
        let app = App::new(worker.view().unwrap().0, colour);
        let terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let mut driver = Self { app, worker, terminal };
        driver.settle();
        driver
    }

    fn settle(&mut self) {
        while let Some(batch) = self.app.next_batch() {
            let app = RefCell::new(&mut self.app);
            self.worker.serve(batch, |update| app.borrow_mut().apply(update));
        }
        self.terminal.draw(|frame| draw(&mut self.app, frame)).unwrap();
    }

    fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '↑' => KeyCode::Up,
                _ => KeyCode::Char(key),
            };
            self.app.handle(&event::Event::Key(code.into()));
            self.settle();
        }
        self
    }

    fn buffer(&self) -> &Buffer {
        self.terminal.backend().buffer()
    }

    fn screen(&self) -> String {
        let rows = self.buffer().content.chunks(self.buffer().area.width.into());
        let rows = rows.map(|row| String::from_iter(row.iter().map(|cell| cell.symbol())));
        Vec::from_iter(rows.map(|row| row.trim_end().to_owned())).join("\n")
    }

    fn step(&self) -> u64 {
        self.app.view.scene.stop.step.0
    }
}

#[test]
fn small_screen() {
    insta::assert_snapshot!(Driver::new(80, 24, true).keys(":goto 11\n").screen());
}

#[test]
fn large_screen_with_a_long_list_and_calls() {
    let mut driver = Driver::new(140, 44, true);
    insta::assert_snapshot!(driver.keys(":goto 104\nuj\njjj\njj\nj5").screen());
    assert_eq!(driver.app.view.scene.variables[7].expression.as_deref(), Some("b[20100]"));
}

#[test]
fn help() {
    insta::assert_snapshot!(Driver::new(80, 24, true).keys("?").screen());
}

#[test]
fn control_codes_are_shown_as_escapes() {
    let mut driver = Driver::new(80, 24, true);
    let screen = driver.keys(":goto 3\n4:p a\n").screen();
    assert!(!screen.contains(|c| c != '\n' && is_terminal_control(c)));
    insta::assert_snapshot!(screen);
}

#[test]
fn no_color_keeps_the_text() {
    let [plain, coloured] = [false, true].map(|colour| {
        let mut driver = Driver::new(80, 24, colour);
        driver.keys("Gb");
        let cells = &driver.buffer().content;
        (driver.screen(), cells.iter().any(|it| (it.fg, it.bg) != (Color::Reset, Color::Reset)))
    });
    assert_eq!((&plain.0, plain.1, coloured.1), (&coloured.0, false, true));
}

#[test]
fn any_size_can_be_drawn() {
    let mut driver = Driver::new(80, 24, true);
    driver.keys("G:help\n");
    for (width, height) in [(0, 0), (1, 1), (39, 50), (40, 12), (119, 12), (120, 12), (300, 100)] {
        driver.terminal.backend_mut().resize(width, height);
        driver.keys("\t\t\t\t\t\t\t?j]>:x\x1b");
    }
    assert!(driver.screen().contains("2 Variables"));
}

#[test]
fn rows_lead_to_their_steps() {
    let mut driver = Driver::new(80, 24, true);
    assert_eq!(driver.keys(":goto 30\n:mark x\nG:marks\n\n").step(), 30);
    assert_eq!(driver.keys("4\n").step(), 2);
    assert_eq!(driver.keys(":goto 105\n5k\n").step(), 99);
    assert_eq!(driver.keys("3k\n").app.view.scene.place.function, "main");
}

#[test]
fn the_timeline_spans_the_run() {
    let mut driver = Driver::new(80, 24, true);
    let bar = driver.app.timeline;
    let (down, drag) =
        (MouseEventKind::Down(MouseButton::Left), MouseEventKind::Drag(MouseButton::Left));
    for (kind, column, row, step) in [(down, bar.right() - 1, bar.y, 202), (drag, 0, 3, 0)] {
        let modifiers = event::KeyModifiers::NONE;
        driver.app.handle(&event::Event::Mouse(MouseEvent { kind, column, row, modifiers }));
        driver.settle();
        assert_eq!(driver.step(), step);
    }
    assert_eq!(driver.keys("]]").step(), 6);
}

#[test]
fn the_command_line_completes_recalls_and_repeats() {
    let mut driver = Driver::new(80, 24, true);
    assert_eq!(driver.keys(":got\ten\t\n").step(), 202);
    assert_eq!(driver.keys(":back\n:\n").step(), 200);
    assert_eq!(driver.keys(":↑↑\n").step(), 202);
    assert!(driver.keys(":nxet\n").screen().contains("did you mean `next`?"));
}

#[test]
fn escape_cancels_work_and_drops_waiting_keys() {
    let mut driver = Driver::new(80, 24, true);
    let press = |app: &mut App, code: KeyCode| app.handle(&event::Event::Key(code.into()));
    press(&mut driver.app, KeyCode::Char('c'));
    let command = Command::parse("continue").unwrap();
    assert_eq!(driver.app.next_batch().unwrap().jobs, [Job::Run(command)]);
    driver.app.search = Some((Step(100), std::time::Duration::from_secs(2)));
    assert!(driver.keys("n").screen().contains("Searching, at step 100 (2.0 s)  Esc cancels"));
    press(&mut driver.app, KeyCode::Esc);
    assert!(driver.app.cancelling);
    driver.app.busy = false;
    assert!(driver.app.next_batch().is_none());
}

#[test]
fn an_answer_is_titled_with_its_command() {
    let mut driver = Driver::new(80, 24, true);
    assert_eq!(driver.keys("e").app.question, "exceptions");
    assert_eq!(driver.keys(":goto 4\n2h").app.question, "history a");
    assert_eq!(driver.keys(":find 1\n:more 0\n").app.question, "more 0");
}

#[test]
fn a_key_sets_and_clears_a_breakpoint() {
    let mut driver = Driver::new(80, 24, true);
    assert_eq!(Vec::from_iter(&driver.keys(":goto 2\nb").app.view.scene.breakpoints), [&2]);
    assert!(driver.keys("b").app.view.scene.breakpoints.is_empty());
}
