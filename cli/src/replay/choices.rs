//! A reply's text, with the command that goes to what each line is about.

use ttd_format::Step;
use ttd_replayer::Reply;

use super::text::Paths;

#[derive(Clone, Debug)]
pub struct Choice {
    pub text: String,
    pub command: Option<String>,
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
        _ => Vec::new(),
    };
    let mut commands = commands.into_iter();
    paths.reply(reply).into_iter().map(|text| Choice { text, command: commands.next() }).collect()
}
