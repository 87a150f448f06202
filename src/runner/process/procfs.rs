//! What Linux tells of processes. Elsewhere there is no `/proc`, and all of this is empty or zero.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, getpid};

/// `USER_HZ`, which is part of Linux's interface.
const TICK: Duration = Duration::from_millis(10);

/// A process that has not exited.
pub struct Member {
    pub pid: Pid,
    pub is_in_group: bool,
    /// With that of the children that it has waited for.
    pub cpu: Duration,
}

/// Finds the processes in a group, and those that were started with a variable.
pub struct Census {
    group: Pid,
    mark: String,
    since: Option<u64>,
    /// Those older than the group, which are read only once. Their ids pass to others in time, so a
    /// census is for a moment's use.
    elders: HashSet<Pid>,
}

impl Census {
    pub fn new(group: Pid, mark: &str) -> Self {
        Self {
            group,
            mark: mark.to_owned(),
            since: stat(group).and_then(|leader| leader.started),
            elders: HashSet::from([Pid::INIT]),
        }
    }

    pub fn members(&mut self) -> Vec<Member> {
        pids().filter_map(|pid| self.member(pid)).collect()
    }

    fn member(&mut self, pid: Pid) -> Option<Member> {
        if self.elders.contains(&pid) {
            return None;
        }
        let stat = stat(pid)?;
        if stat.started < self.since {
            self.elders.insert(pid);
            return None;
        }
        let is_in_group = stat.group == Some(self.group);
        let belongs = || is_in_group || getpid().is_init() || has_variable(pid, &self.mark);
        (stat.is_alive && belongs()).then_some(Member {
            pid,
            is_in_group,
            cpu: stat.cpu,
        })
    }
}

pub fn pids() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
}

impl Member {
    pub fn memory(&self) -> u64 {
        field(&read(self.pid, "status"), "VmRSS:") << 10
    }

    pub fn io(&self) -> u64 {
        io(&read(self.pid, "io"))
    }
}

pub fn own_io() -> u64 {
    static FILE: LazyLock<Option<File>> = LazyLock::new(|| File::open("/proc/self/io").ok());
    let mut table = [0; 512];
    let length = FILE
        .as_ref()
        .and_then(|file| file.read_at(&mut table, 0).ok());
    io(&String::from_utf8_lossy(
        &table[..length.unwrap_or_default()],
    ))
}

pub fn own_peak_memory() -> u64 {
    field(&read(getpid(), "status"), "VmHWM:") << 10
}

/// Bytes received and sent, by device.
pub type Traffic = BTreeMap<String, u64>;

pub fn traffic() -> Traffic {
    let device = |line: &str| {
        let (name, counters) = line.split_once(':')?;
        let counter = |index| counters.split_whitespace().nth(index)?.parse::<u64>().ok();
        Some((name.trim().to_owned(), counter(0)? + counter(8)?))
    };
    let table = fs::read_to_string("/proc/net/dev").unwrap_or_default();
    table.lines().filter_map(device).collect()
}

pub fn traffic_since(before: &Traffic) -> Traffic {
    let mut now = traffic();
    for (device, bytes) in &mut now {
        *bytes = bytes.saturating_sub(before.get(device).copied().unwrap_or_default());
    }
    now
}

struct Stat {
    is_alive: bool,
    group: Option<Pid>,
    cpu: Duration,
    started: Option<u64>,
}

fn stat(pid: Pid) -> Option<Stat> {
    let text = read(pid, "stat");
    // The second field is the program's name, which may hold anything.
    let fields = Vec::from_iter(text.rsplit_once(')')?.1.split_whitespace());
    // As proc_pid_stat(5) numbers them.
    let number = |position: usize| fields.get(position - 3)?.parse::<u64>().ok();
    let ticks: u64 = (14..=17).filter_map(number).sum();
    Some(Stat {
        // A process whose first thread has ended shows as a zombie while the others run.
        is_alive: *fields.first()? != "Z" || number(20) > Some(1),
        group: Pid::from_raw(number(5)? as i32),
        cpu: TICK.mul_f64(ticks as f64),
        started: number(22),
    })
}

fn has_variable(pid: Pid, name: &str) -> bool {
    let variables = read(pid, "environ");
    variables.split('\0').any(|entry| entry.starts_with(name))
}

fn read(pid: Pid, file: &str) -> String {
    let bytes = fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero()));
    String::from_utf8_lossy_owned(bytes.unwrap_or_default())
}

/// What reached storage, not what the page cache served.
fn io(table: &str) -> u64 {
    field(table, "read_bytes:") + field(table, "write_bytes:")
}

fn field(table: &str, name: &str) -> u64 {
    let value = table.lines().find_map(|line| line.strip_prefix(name));
    let number = value.and_then(|value| value.split_whitespace().next()?.parse().ok());
    number.unwrap_or_default()
}
