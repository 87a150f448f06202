//! Benchmarks of the release binary, as whole processes. See docs/performance.md.
//!
//! A benchmark is a module whose `run` measures the selected rows and prints a table.

mod acceptance;
mod load;
mod operator;
mod peer;
mod process;
mod radiator;
mod user_code;

use std::path::PathBuf;

use anyhow::ensure;

use peer::Peer;

pub struct Bench {
    /// The starts of the rows' names. None selects every row.
    selection: Vec<String>,
    /// The folder of real suites and answers.
    pub data: Option<PathBuf>,
    pub peer: Option<Peer>,
}

impl Bench {
    pub fn selects(&self, row: &str) -> bool {
        self.selection.is_empty() || self.selection.iter().any(|start| row.starts_with(start))
    }
}

fn main() -> anyhow::Result<()> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [first, program, rest @ ..] = &arguments[..]
        && first == process::METER
    {
        return process::meter(program, rest);
    }
    // Cargo adds `--bench`.
    arguments.retain(|word| !word.starts_with('-'));
    let bench = Bench {
        peer: Peer::from_env()?,
        selection: arguments,
        data: variable("ASSAY_TEST_DATA").map(PathBuf::from),
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let rows = runtime.block_on(acceptance::run(&bench))?
        + runtime.block_on(load::run(&bench))?
        + runtime.block_on(user_code::run(&bench))?
        + runtime.block_on(radiator::run(&bench))?
        + runtime.block_on(operator::run(&bench))?;
    ensure!(rows > 0, "no row was run; docs/performance.md names them");
    Ok(())
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
