//! A program and everything that it starts.
//!
//! A process belongs to the family by its process group, or by a variable that it has inherited,
//! which also finds one that has started a session of its own. Where Assay is the first process of a
//! container, every later one belongs.

use std::io;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, kill_process_group,
    waitid, waitpid,
};
use tokio::signal::unix::{SignalKind, signal};
use wait4::Wait4;

use super::guard::Guard;
use super::procfs::{self, Census, Member, Traffic};
use crate::results::Usage;

/// Between SIGTERM and SIGKILL, and after SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
const FIRST_SAMPLE: Duration = Duration::from_millis(10);
const SLOWEST_SAMPLE: Duration = Duration::from_millis(500);

pub struct Family {
    /// It is reaped last, so that the group's id cannot pass to a stranger while it is signalled.
    leader: Option<Child>,
    group: Pid,
    guard: Arc<Guard>,
    started: Instant,
    traffic_before: Traffic,
    peak_memory: u64,
}

impl Family {
    /// The command must have three pipes and a process group of its own.
    pub fn start(
        command: &mut Command,
        guard: Arc<Guard>,
    ) -> io::Result<(Self, ChildStdin, ChildStdout, ChildStderr)> {
        let traffic_before = procfs::traffic();
        let started = Instant::now();
        let mut leader = command.env(&guard.mark, "1").spawn()?;
        let group = Pid::from_child(&leader);
        guard.watch(Some(group));
        let pipes = (
            leader.stdin.take(),
            leader.stdout.take(),
            leader.stderr.take(),
        );
        let family = Self {
            group,
            leader: Some(leader),
            guard,
            started,
            traffic_before,
            peak_memory: 0,
        };
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            unreachable!("all three are piped");
        };
        Ok((family, stdin, stdout, stderr))
    }

    /// Samples what the family uses until its leader exits.
    pub async fn leader_exit(&mut self, mut watch: impl FnMut(Usage)) -> io::Result<()> {
        let mut exits = signal(SignalKind::child())?;
        while !self.leader_has_exited() {
            let pause = (self.started.elapsed() / 10).clamp(FIRST_SAMPLE, SLOWEST_SAMPLE);
            if tokio::time::timeout(pause, exits.recv()).await.is_ok() {
                self.reap_orphans();
                continue;
            }
            let members = self.census().members();
            let memory = members.iter().map(Member::memory).sum();
            self.peak_memory = self.peak_memory.max(memory);
            watch(self.usage(&members));
        }
        Ok(())
    }

    /// Ends whatever still runs, and adds up what they all used.
    pub fn end(&mut self) -> io::Result<(ExitStatus, Usage)> {
        let mut census = self.census();
        let mut left = census.members();
        left.retain(|member| member.pid != self.group);
        let mut usage = self.usage(&left);
        self.stop(&mut census);
        self.guard.watch(None);
        let leader = self.leader.take().ok_or(io::ErrorKind::NotFound)?;
        // Reaping a child adds its I/O to ours, which is the only place where it can be read.
        let before = procfs::own_io();
        let reaped = leader.wait4()?;
        usage.io_bytes += procfs::own_io().saturating_sub(before);
        usage.cpu_seconds += (reaped.rusage.utime + reaped.rusage.stime).as_secs_f64();
        // A child's peak starts at its parent's, so only a higher one is its own.
        if reaped.rusage.maxrss > procfs::own_peak_memory() {
            usage.memory_bytes = usage.memory_bytes.max(reaped.rusage.maxrss);
        }
        Ok((reaped.status, usage))
    }

    fn usage(&self, members: &[Member]) -> Usage {
        Usage {
            seconds: self.started.elapsed().as_secs_f64(),
            cpu_seconds: Duration::as_secs_f64(&members.iter().map(|member| member.cpu).sum()),
            memory_bytes: self.peak_memory,
            io_bytes: members.iter().map(Member::io).sum(),
            disk_bytes: 0,
            network_bytes: procfs::traffic_since(&self.traffic_before),
        }
    }

    /// A container's first process inherits them, and a program may be waiting for one to vanish.
    fn reap_orphans(&self) {
        let everyone = getpid().is_init().then(procfs::pids).into_iter().flatten();
        for pid in everyone.filter(|pid| *pid != self.group) {
            waitpid(Some(pid), WaitOptions::NOHANG).ok();
        }
    }

    fn census(&self) -> Census {
        Census::new(self.group, &self.guard.mark)
    }

    fn leader_has_exited(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        !matches!(waitid(WaitId::Pid(self.group), options), Ok(None))
    }

    /// It blocks, because it must also work in `drop`: the step is not over while any of them runs.
    fn stop(&self, census: &mut Census) {
        let is_over = |census: &mut Census| self.leader_has_exited() && census.members().is_empty();
        let until = Instant::now() + GRACE;
        self.signal(Signal::TERM, census);
        while !is_over(census) && Instant::now() < until {
            std::thread::sleep(FIRST_SAMPLE);
        }
        // Again and again, for those that are forked meanwhile.
        loop {
            self.signal(Signal::KILL, census);
            if is_over(census) || Instant::now() > until + GRACE {
                return;
            }
            std::thread::sleep(FIRST_SAMPLE);
        }
    }

    fn signal(&self, signal: Signal, census: &mut Census) {
        // Either fails only if there is nobody left to signal.
        kill_process_group(self.group, signal).ok();
        for member in census.members().iter().filter(|member| !member.is_in_group) {
            kill_process(member.pid, signal).ok();
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if self.leader.is_some() {
            self.end().ok();
        }
    }
}
