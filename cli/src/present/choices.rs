//! A reply's text, with the command that goes to what each line is about.

use ttd_format::Step;
use ttd_replayer::analysis::queries::{More, Page, Rows};
use ttd_replayer::analysis::why::Link;
use ttd_replayer::session::{Target, WhichTask};
use ttd_replayer::{Command, Reply};

use super::{Paths, origins};

#[derive(Clone, Debug)]
pub struct Choice {
    pub text: String,
    pub command: Option<Command>,
    /// It belongs with the line before.
    pub goes_on: bool,
    /// It only says where that line is from.
    pub is_aside: bool,
}

impl Choice {
    fn new(text: String, command: Option<Command>) -> Self {
        Self { text, command, goes_on: false, is_aside: false }
    }
}

pub fn goto(step: Step) -> Command {
    Command::Goto(Target::Step(step))
}

pub fn choices(paths: &Paths, reply: &Reply) -> Vec<Choice> {
    let commands: Vec<Command> = match reply {
        Reply::Marks { marks } => marks.iter().map(|row| goto(row.mark.step)).collect(),
        Reply::Threads { threads } => {
            threads.iter().map(|row| Command::Thread(row.thread)).collect()
        }
        Reply::Tasks { tasks } => {
            tasks.iter().map(|row| Command::Task(WhichTask::Number(row.number))).collect()
        }
        Reply::Processes { processes } => {
            processes.iter().map(|row| Command::Process(row.process)).collect()
        }
        Reply::Rows(Rows::Log(page)) => rows(page),
        Reply::Rows(Rows::Found(page)) => rows(page),
        Reply::Rows(Rows::Output(page)) => rows(page),
        Reply::Rows(Rows::Calls(page)) => rows(page),
        Reply::Rows(Rows::Exceptions(page)) => rows(page),
        Reply::Rows(Rows::History(history)) => rows(&history.page),
        Reply::Why { links } => return chain(paths, links),
        _ => Vec::new(),
    };
    let mut commands = commands.into_iter();
    paths.reply(reply).into_iter().map(|text| Choice::new(text, commands.next())).collect()
}

fn rows<T>(page: &Page<T>) -> Vec<Command> {
    let rows = page.rows.iter().map(|row| goto(row.at.step));
    rows.chain((page.more > 0).then_some(Command::More(More::Next))).collect()
}

fn chain(paths: &Paths, links: &[Link]) -> Vec<Choice> {
    let mut rows = Vec::new();
    for (link, (line, place)) in links.iter().zip(origins::chain(paths, links)) {
        let command = Some(Command::Goto(Target::Link(link.number)));
        rows.push(Choice::new(line, command.clone()));
        rows.extend(place.map(|text| Choice { text, command, goes_on: true, is_aside: true }));
    }
    rows
}
