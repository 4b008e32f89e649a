//! Mutates real traces, makes their checksums valid again, and asks the replayer all about them.
//!
//! ```text
//! fuzz FIRST_SEED CASES SECONDS TRACE...
//! ```
//!
//! It stops after that many cases or seconds. Cases run in a child process, so that a panic, a
//! hang or a runaway allocation is reported with its seed and the run goes on. A run of one case
//! also saves that case as `case.ttd`.

mod drive;
mod limits;
mod mutate;
mod parts;

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;

use parts::Parts;

const WORKER: &str = "TTD_FUZZ_WORKER";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [first, cases, seconds, _, ..] = arguments.as_slice() else {
        return Err("usage: fuzz FIRST_SEED CASES SECONDS TRACE...".into());
    };
    let (first, cases, paths) = (first.parse::<u64>()?, cases.parse::<u64>()?, &arguments[3..]);
    let (start, allowed) = (Instant::now(), Duration::from_secs_f64(seconds.parse()?));
    let corpus = paths.iter().map(|path| Parts::read(path)).collect::<Result<Vec<_>, _>>()?;
    let end = first.saturating_add(cases);

    if std::env::var_os(WORKER).is_some() {
        for seed in (first..end).take_while(|_| start.elapsed() < allowed) {
            limits::start_case();
            println!("case {seed}");
            let mut random = Rng::with_seed(seed);
            let chosen = random.usize(..corpus.len());
            let file = mutate::mutant(&corpus[chosen], &mut random);
            if cases == 1 {
                std::fs::write("case.ttd", &file)?;
            }
            drive::everything(file, paths[chosen].as_ref(), &mut random);
        }
        return Ok(ExitCode::SUCCESS);
    }

    let (mut next, mut answered, mut refused, mut findings) = (first, 0_u64, 0_u64, 0);
    while next < end && start.elapsed() < allowed {
        let left = allowed.saturating_sub(start.elapsed()).as_secs_f64();
        let mut worker = Command::new(std::env::current_exe()?)
            .args([next.to_string(), (end - next).to_string(), left.to_string()])
            .args(paths)
            .env(WORKER, "1")
            .stdout(Stdio::piped())
            .spawn()?;
        let mut doing = String::new();
        for line in BufReader::new(worker.stdout.take().expect("it is piped")).lines() {
            match line? {
                line if line.starts_with("case ") => (next, doing) = (next + 1, "mutate".into()),
                line if line == drive::ANSWERED => answered += 1,
                line if line == drive::REFUSED => refused += 1,
                line => doing = line,
            }
        }
        let status = worker.wait()?;
        if !status.success() {
            findings += 1;
            let (seed, seconds) = (next - 1, start.elapsed().as_secs());
            println!("seed {seed}, after {seconds} s: {status} in `{doing}`");
        }
    }
    println!(
        "{} cases, {answered} answers, {refused} refusals, {findings} findings in {} s ({} s of CPU)",
        next - first,
        start.elapsed().as_secs(),
        limits::children_cpu_seconds(),
    );
    Ok(if findings == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
