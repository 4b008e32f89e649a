//! News that needs no ring, lock or free space: any thread of any process can send it.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use crate::shared::{ControlPage, REPORTS};

const REAPED: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// A child has ended, with this status from `wait`.
    Reaped { pid: u32, status: u16 },
    /// A process could not make its ring, for this `errno`.
    Unrecorded { pid: u32, error: u16 },
}

impl Report {
    fn pack(self) -> u64 {
        match self {
            Self::Reaped { pid, status } => REAPED | u64::from(status) << 32 | u64::from(pid),
            Self::Unrecorded { pid, error } => u64::from(error) << 32 | u64::from(pid),
        }
    }

    pub(crate) fn unpack(word: u64) -> Self {
        let (pid, detail) = (word as u32, (word >> 32) as u16);
        match word & REAPED {
            0 => Self::Unrecorded { pid, error: detail },
            _ => Self::Reaped { pid, status: detail },
        }
    }
}

/// It goes on working in a forked child.
pub struct Reporter(ControlPage);

impl Reporter {
    pub fn open(session: &Path) -> io::Result<Self> {
        ControlPage::open(session).map(Self)
    }

    pub fn is_session_open(&self) -> bool {
        self.0.is_open()
    }

    pub fn send(&self, report: Report) {
        let slot = self.0.next_report.fetch_add(1, SeqCst) as usize % REPORTS;
        self.0.reports[slot].store(report.pack(), SeqCst);
        self.0.has_reports.store(true, SeqCst);
        crate::sys::keeping_errno(|| self.0.doorbell.ring());
    }
}
