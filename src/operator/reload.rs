//! The configuration file, read again whenever it changes. A grant keeps the settings it was made with.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tokio::sync::watch;
use tracing::{error, info};

use crate::config::Config;
use crate::plan::schedule::Schedule;

/// The kubelet swaps a link to update a mounted ConfigMap, so the content is what to compare.
const INTERVAL: Duration = Duration::from_secs(2);

pub struct ConfigFile {
    path: PathBuf,
    own_image: Option<String>,
    /// What was in the file before it was first read.
    first: Option<Vec<u8>>,
    pub current: watch::Sender<Arc<Config>>,
    pub is_valid: watch::Sender<bool>,
}

impl ConfigFile {
    /// Runners get `own_image`, unless the file names another.
    pub fn open(path: PathBuf, own_image: Option<String>) -> anyhow::Result<Self> {
        Ok(Self {
            first: std::fs::read(&path).ok(),
            current: watch::Sender::new(load(&path, &own_image)?),
            is_valid: watch::Sender::new(true),
            path,
            own_image,
        })
    }

    /// A file that cannot be used changes nothing.
    pub async fn follow(&self) {
        let mut last = self.first.clone();
        loop {
            tokio::time::sleep(INTERVAL).await;
            let content = std::fs::read(&self.path).ok();
            if content == last {
                continue;
            }
            last = content;
            let loaded = load(&self.path, &self.own_image);
            self.is_valid.send_replace(loaded.is_ok());
            match loaded {
                Ok(config) => {
                    self.current.send_replace(config);
                    info!("the configuration has changed");
                }
                Err(error) => error!("keeping the last configuration: {error:#}"),
            }
        }
    }
}

fn load(path: &Path, own_image: &Option<String>) -> anyhow::Result<Arc<Config>> {
    let mut config = Config::load(Some(path))?;
    let image = config.runner.image.or(own_image.clone());
    config.runner.image =
        Some(image.context("outside a pod, the configuration needs runner.image")?);
    if let Some(digest) = &config.digest {
        ensure!(config.radiator.url.is_some(), "a digest needs a radiator");
        Schedule::parse(&digest.schedule, digest.time_zone.as_deref()).context("digest")?;
    }
    Ok(Arc::new(config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_change_takes_effect_unless_it_is_a_mistake() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "runner: {image: first}").unwrap();
        let config = ConfigFile::open(file.path().to_owned(), Some("own".into())).unwrap();
        for (content, image, is_valid) in [
            ("runner: {image: second}", "second", true),
            ("runner: {imag: third}", "second", false),
            ("runner: {image: fourth}", "fourth", true),
            ("runner: {}", "own", true),
        ] {
            std::fs::write(&file, content).unwrap();
            let _ = tokio::time::timeout(INTERVAL * 2, config.follow()).await;
            let now = config.current.borrow().runner.image.clone().unwrap();
            assert_eq!((&*now, *config.is_valid.borrow()), (image, is_valid));
        }
    }
}
