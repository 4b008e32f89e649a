//! A reply's text, with the command that goes to what each line is about.

use ttd_format::Step;
use ttd_replayer::Reply;
use ttd_replayer::analysis::queries::{Page, Rows};

use super::Paths;

#[derive(Clone, Debug)]
pub struct Choice {
    pub text: String,
    pub command: Option<String>,
    /// It belongs with the line before.
    pub goes_on: bool,
    /// It only says where that line is from.
    pub is_aside: bool,
}

pub fn choices(paths: &Paths, reply: &Reply) -> Vec<Choice> {
    let goto = |step: Step| format!("goto {step}");
    let commands: Vec<String> = match reply {
        Reply::Marks { marks } => marks.iter().map(|row| goto(row.mark.step)).collect(),
        Reply::Threads { threads } => {
            threads.iter().map(|row| format!("thread {}", row.number)).collect()
        }
        Reply::Tasks { tasks } => tasks.iter().map(|row| format!("task {}", row.number)).collect(),
        Reply::Processes { processes } => {
            processes.iter().map(|row| format!("process {}", row.process)).collect()
        }
        Reply::Rows(Rows::Log(page)) => rows(page),
        Reply::Rows(Rows::Found(page)) => rows(page),
        Reply::Rows(Rows::Output(page)) => rows(page),
        Reply::Rows(Rows::Calls(page)) => rows(page),
        Reply::Rows(Rows::Exceptions(page)) => rows(page),
        Reply::Rows(Rows::History(history)) => rows(&history.page),
        Reply::Why { links } => links.iter().map(|link| format!("goto #{}", link.number)).collect(),
        _ => Vec::new(),
    };
    let (mut commands, mut command) = (commands.into_iter(), None);
    let choice = |text: String| {
        // The place of a link has a line of its own.
        let goes_on = matches!(reply, Reply::Why { .. }) && !text.starts_with('#');
        if !goes_on {
            command = commands.next();
        }
        Choice { text, command: command.clone(), goes_on, is_aside: goes_on }
    };
    paths.reply(reply).into_iter().map(choice).collect()
}

fn rows<T>(page: &Page<T>) -> Vec<String> {
    let rows = page.rows.iter().map(|row| format!("goto {}", row.at.step));
    rows.chain((page.more > 0).then(|| "more".into())).collect()
}
