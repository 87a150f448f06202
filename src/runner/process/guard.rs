//! Ends a step's programs if Assay dies without the chance to, as by SIGKILL or SIGHUP.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, getpid};
use tracing::warn;
use uuid::Uuid;

/// Only Assay holds the other end of its input, which therefore ends when Assay does.
const SCRIPT: &str = r#"
while read -r line; do group=$line; done
for signal in TERM KILL; do
    kill -s $signal -- ${group:+-$group} $(grep -l "$1" /proc/[0-9]*/environ | cut -d/ -f3)
    sleep 1
done
rm -rf "$2"
"#;

pub struct Guard {
    /// The variable that the step's processes inherit. It has a name of its own, so that a
    /// program which runs Assay hands down both.
    pub mark: String,
    /// A container needs none: it ends with its first process.
    shell: Option<Child>,
}

impl Guard {
    /// It also removes `scratch`.
    pub fn post(scratch: &Path) -> Self {
        let mark = format!("ASSAY_PROCESS_{}", Uuid::new_v4().simple());
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", SCRIPT, "assay-guard", &mark])
            .arg(scratch);
        let path = std::env::var_os("PATH").map(|path| ("PATH", path));
        command.env_clear().envs(path);
        // In a group of its own, it is spared what a terminal or a pipeline sends to Assay's.
        command.process_group(0).stdin(Stdio::piped());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let unguarded = |error: &_| warn!("If Assay is killed, its programs will go on: {error}");
        let shell = (!getpid().is_init()).then(|| command.spawn().inspect_err(unguarded).ok());
        let shell = shell.flatten();
        Self { mark, shell }
    }

    /// Names the process group that is running, if one is.
    pub fn watch(&self, group: Option<Pid>) {
        let group = group.map(|group| group.as_raw_nonzero().to_string());
        if let Some(mut input) = self.shell.as_ref().and_then(|shell| shell.stdin.as_ref()) {
            let line = group.unwrap_or_default() + "\n";
            input.write_all(line.as_bytes()).ok();
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if let Some(shell) = &mut self.shell {
            shell.kill().and_then(|()| shell.wait()).ok();
        }
    }
}
