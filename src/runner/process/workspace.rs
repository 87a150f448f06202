//! What a step's user code is given: a folder to run in, one to write in, and variables.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tempfile::TempDir;

use super::{Guard, Mask, Process, Stdout};
use crate::config::Secrets;
use crate::plan::{Refusal, Sandbox};
use crate::results::Reason;

pub struct Workspace {
    /// The ConfigMap's files, or else the current directory. It is absolute.
    pub folder: PathBuf,
    /// The code's `TMPDIR`, which is removed with the workspace.
    pub scratch: TempDir,
    pub mask: Mask,
    /// The keys of the step's Secrets.
    secrets: BTreeMap<String, String>,
    guard: Arc<Guard>,
}

impl Workspace {
    pub fn new(sandbox: &Sandbox, config_map_dir: &Path) -> Result<Self, Refusal> {
        let unusable = |error: std::io::Error| Refusal {
            reason: Reason::Crashed,
            message: format!("Cannot set up a folder for the step: {error}."),
        };
        let folder = match &sandbox.config_map {
            Some(name) => mounted("ConfigMap", name, config_map_dir).map(|_| config_map_dir)?,
            None => Path::new("."),
        };
        let mut secrets = BTreeMap::new();
        for name in &sandbox.secrets {
            let folder = Path::new(Sandbox::SECRETS_DIR).join(name);
            for key in mounted("Secret", name, &folder)? {
                let value = fs::read(folder.join(&key)).map_err(unusable)?;
                secrets.insert(key, String::from_utf8_lossy_owned(value));
            }
        }
        let scratch = TempDir::with_prefix("assay-").map_err(unusable)?;
        Ok(Self {
            folder: folder.canonicalize().map_err(unusable)?,
            guard: Guard::post(scratch.path()).into(),
            scratch,
            mask: Mask::new(secrets.values().map(String::as_str)),
            secrets,
        })
    }

    /// What the code has left in its `TMPDIR`.
    pub fn disk_bytes(&self) -> u64 {
        let entries = walkdir::WalkDir::new(self.scratch.path()).into_iter();
        let found = entries.filter_map(|entry| entry.ok()?.metadata().ok());
        let files = found.filter(|found| found.is_file());
        files.map(|file| file.len()).fold(0, u64::saturating_add)
    }

    /// A variable as the code would see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        let secret = self.secrets.get(name).cloned();
        secret.or_else(|| std::env::var(name).ok().filter(|_| !Secrets::is_own(name)))
    }

    /// A process with no input and no time limit of its own, whose output is logged.
    pub fn process(&self, arguments: &[String]) -> Process {
        self.process_in(&self.folder, arguments)
    }

    /// The same, in another absolute folder.
    pub fn process_in(&self, folder: &Path, arguments: &[String]) -> Process {
        let program = arguments.first().map_or("", String::as_str);
        // Whether a relative path is found before or after the change of folder differs by system.
        let mut command = if program.contains('/') {
            Command::new(folder.join(program))
        } else {
            Command::new(program)
        };
        command.args(arguments.iter().skip(1));
        command.current_dir(folder);
        for (name, value) in std::env::vars_os() {
            let is_about_assay = value.to_string_lossy().starts_with(Sandbox::ASSAY_DIR);
            if is_about_assay || Secrets::is_own(&name.to_string_lossy()) {
                command.env_remove(name);
            }
        }
        command.env("TMPDIR", self.scratch.path());
        command.envs(&self.secrets);
        Process {
            command,
            stdin: Vec::new(),
            stdout: Stdout::Log,
            time_limit: None,
            mask: self.mask.clone(),
            guard: self.guard.clone(),
        }
    }
}

/// The keys in a folder. One that does not exist is mounted empty, so that the pod can say so.
fn mounted(kind: &str, name: &str, folder: &Path) -> Result<Vec<String>, Refusal> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let keys = entries.filter_map(|entry| entry.file_name().into_string().ok());
    // The kubelet keeps its own entries beside them.
    let keys = Vec::from_iter(keys.filter(|key| !key.starts_with("..")));
    if keys.is_empty() {
        return Err(Refusal {
            reason: Reason::FilesNotFound,
            message: format!("{kind} {name} does not exist, or is empty."),
        });
    }
    Ok(keys)
}
