//! Stands in for the program towards whoever started ttd.
//!
//! The program stays in ttd's process group, so the terminal and job control treat it as usual.
//! ttd takes every signal itself, and passes on those that the program did not get too.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};

use libc::c_int;
use rustix::process::{Pid, WaitOptions, getpid, waitpid};

use super::group_listener::GroupListener;
use super::inherited::{self, Inherited};
use super::signal_set::{self, SignalSet};

/// Proof that all signals are blocked, in this thread and those that it starts.
pub struct Signals {
    inherited_mask: SignalSet,
}

impl Signals {
    pub fn hold() -> Self {
        // SAFETY: it sets no handler. An ignored SIGCHLD would discard the program's status.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
        Self { inherited_mask: SignalSet::all().mask(libc::SIG_BLOCK) }
    }

    /// Call it before starting any thread. `session` is removed if ttd is killed.
    pub fn spawn(&self, command: &mut Command, session: &Path) -> io::Result<Program> {
        self.bequeath(command);
        let pid = Pid::from_child(&command.spawn()?);
        inherited::release_descriptors();
        Ok(Program { pid, listener: GroupListener::start(session).ok(), was_asked_to_stop: false })
    }

    /// Runs the program in ttd's place. Returns only if that fails.
    pub fn become_program(&self, command: &mut Command) -> io::Error {
        // ttd's own write may have raised it, and a pending signal survives `exec`.
        while signal_set::take(libc::SIGXFSZ) {}
        self.bequeath(command);
        command.exec()
    }

    /// Has the program start with what ttd inherited.
    fn bequeath(&self, command: &mut Command) {
        let (inherited, mask) = (Inherited::at_start(), self.inherited_mask);
        // SAFETY: the closure runs just before `exec`, and makes only system calls.
        unsafe {
            command.pre_exec(move || {
                inherited.restore();
                mask.mask(libc::SIG_SETMASK);
                Ok(())
            });
        }
    }
}

pub struct Program {
    pid: Pid,
    listener: Option<GroupListener>,
    was_asked_to_stop: bool,
}

impl Program {
    pub fn pid(&self) -> u32 {
        self.pid.as_raw_pid() as u32
    }

    /// Passes on signals until the program ends.
    pub fn attend(&mut self) -> ExitStatus {
        loop {
            let Some(information) = SignalSet::all().wait() else { continue };
            let signal = information.si_signo;
            let from_kernel = information.si_code > 0;
            // SAFETY: a signal that a process sent has a sender.
            let is_own = !from_kernel && unsafe { information.si_pid() } == getpid().as_raw_pid();
            if !(is_own || from_kernel && matches!(signal, libc::SIGCHLD | libc::SIGXCPU)) {
                self.pass_on(signal);
            }
            if let Some(status) = self.check() {
                return status;
            }
        }
    }

    fn pass_on(&mut self, signal: c_int) {
        match signal {
            libc::SIGTSTP | libc::SIGTTIN | libc::SIGTTOU => self.was_asked_to_stop = true,
            libc::SIGCONT => self.was_asked_to_stop = false,
            _ => {}
        }
        // SAFETY: neither call takes a pointer. A group whose leader is outside the container is
        // numbered 0, which a `Pid` cannot hold.
        let (group, its_group) = unsafe { (libc::getpgrp(), libc::getpgid(self.pid.as_raw_pid())) };
        // In ttd's place as the group's leader, the program could not have left the group.
        let missed_it = its_group != group && group == getpid().as_raw_pid();
        if !self.went_to_group(signal) || missed_it {
            signal_set::send(self.pid, signal);
        }
    }

    fn went_to_group(&mut self, signal: c_int) -> bool {
        let Some(listener) = &mut self.listener else { return false };
        let saw = listener.saw(signal);
        // Repeats of a standard signal merge while pending, and the listener may have merged
        // some that ttd has yet to take.
        while saw && signal < libc::SIGRTMIN() && signal_set::take(signal) {
            listener.saw(signal);
        }
        saw
    }

    /// Returns the program's status if it has ended, and stops with it for job control.
    fn check(&mut self) -> Option<ExitStatus> {
        let (_, status) =
            waitpid(Some(self.pid), WaitOptions::NOHANG | WaitOptions::UNTRACED).ok()??;
        let status = ExitStatus::from_raw(status.as_raw());
        let Some(signal) = status.stopped_signal() else { return Some(status) };
        // Whoever sent SIGSTOP to the program alone will continue it alone, so ttd must stay
        // awake to drain it.
        let is_job_control = signal != libc::SIGSTOP || self.was_asked_to_stop;
        if is_job_control && !signal_set::is_pending(libc::SIGCONT) {
            signal_set::suffer(signal);
        }
        None
    }
}
