//! Runs someone else's program: within limits, measured, and leaving no process behind.

mod family;
mod guard;
mod pipes;
mod procfs;
#[cfg(test)]
mod tests;
mod workspace;

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::time::{sleep, timeout};

use crate::results::Usage;
use family::Family;
use guard::Guard;
pub use pipes::Mask;
use pipes::{Head, Tail};
pub use workspace::Workspace;

/// How long to wait for the pipes to close once every known process is gone.
const DRAIN: Duration = Duration::from_secs(2);

pub struct Process {
    /// Its arguments, folder and variables. The pipes are set here.
    pub command: std::process::Command,
    /// Written to it, and then closed.
    pub stdin: Vec<u8>,
    pub stdout: Stdout,
    /// Beside the step's, which ends it by dropping the future.
    pub time_limit: Option<Duration>,
    pub mask: Mask,
    pub guard: Arc<Guard>,
}

#[derive(Clone, Copy)]
pub enum Stdout {
    /// Logged, like stderr.
    Log,
    /// Kept. Past this many bytes, the program is ended.
    Keep(usize),
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    /// The end of what was logged, masked.
    pub last_words: String,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(ExitStatus),
    TimedOut(Duration),
    TooMuchOutput(usize),
}

impl Process {
    /// Fails if the program cannot be started. Once this returns or is dropped, neither the
    /// program nor anything that it started is running.
    pub async fn run(self) -> io::Result<Finished> {
        self.run_watched(drop).await
    }

    /// The same, and `watch` is told what has been used so far, at least twice a second.
    pub async fn run_watched(mut self, watch: impl FnMut(Usage)) -> io::Result<Finished> {
        self.command.process_group(0);
        self.command.stdin(Stdio::piped());
        self.command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut family, stdin, stdout, stderr) = Family::start(&mut self.command, self.guard)?;
        let mut stdin = ChildStdin::from_std(stdin)?;
        let (mut stdout, mut stderr) = (
            ChildStdout::from_std(stdout)?,
            ChildStderr::from_std(stderr)?,
        );
        let (mut head, tail) = (Head::default(), Tail::new(&self.mask));
        let input = self.stdin;
        // A program need not read its input.
        let feed = async move { stdin.write_all(&input).await.ok() };
        let read_stdout = async {
            match self.stdout {
                Stdout::Log => tail.read(&mut stdout).await,
                Stdout::Keep(most) => head.read(&mut stdout, most).await,
            }
        };
        let talk = async {
            let feed = async { Ok(feed.await) };
            tokio::try_join!(feed, read_stdout, tail.read(&mut stderr)).map(drop)
        };
        let (ending, usage) = supervise(&mut family, talk, watch, self.time_limit).await?;
        Ok(Finished {
            ending,
            stdout: head.0,
            last_words: tail.last_words(),
            usage,
        })
    }
}

/// Waits for the program itself and not for its pipes, which what it started may hold open.
async fn supervise(
    family: &mut Family,
    talk: impl Future<Output = Result<(), Ending>>,
    watch: impl FnMut(Usage),
    time_limit: Option<Duration>,
) -> io::Result<(Ending, Usage)> {
    let mut talk = std::pin::pin!(futures::future::maybe_done(talk));
    let overflow = async {
        talk.as_mut().await;
        talk.as_mut().output_mut().and_then(|talked| talked.err())
    };
    let too_long = time_limit.map(|limit| async move {
        sleep(limit).await;
        Ending::TimedOut(limit)
    });
    let cut_short = tokio::select! {
        exited = family.leader_exit(watch) => exited.map(|()| None)?,
        Some(ending) = overflow => Some(ending),
        Some(ending) = OptionFuture::from(too_long) => Some(ending),
    };
    let (status, usage) = family.end()?;
    timeout(DRAIN, talk.as_mut()).await.ok();
    let late = talk.take_output().and_then(Result::err);
    Ok((cut_short.or(late).unwrap_or(Ending::Exited(status)), usage))
}

impl Finished {
    /// What went wrong, to follow "The program ", with its last words. None after exit status 0.
    pub fn failure(&self) -> Option<String> {
        let what = match self.ending {
            Ending::Exited(status) => match status.code() {
                Some(0) => return None,
                Some(code) => format!("exited with status {code}"),
                None => format!("was killed by {}", signal(status)),
            },
            Ending::TimedOut(limit) => {
                format!("did not end within {}", crate::api::Duration::from(limit))
            }
            Ending::TooMuchOutput(most) => {
                format!(
                    "wrote more than {} to stdout",
                    bytesize::ByteSize(most as u64)
                )
            }
        };
        Some(match self.last_words.as_str() {
            "" => format!("{what}."),
            words => format!("{what}. Its last words: {words}"),
        })
    }
}

/// Keeps the programs that this process starts, which are the same user's, out of its memory.
pub fn shield() -> io::Result<()> {
    // Afterwards only root could open it.
    procfs::own_io();
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    Ok(())
}

fn signal(status: ExitStatus) -> String {
    match status.signal() {
        Some(9) => "signal 9 (SIGKILL), perhaps for want of memory".to_owned(),
        _ => status.to_string().replacen(':', "", 1),
    }
}
