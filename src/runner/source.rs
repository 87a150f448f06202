//! Finds a suite's text: in the binary, a folder, a mounted ConfigMap or a zip archive.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Cursor, ErrorKind, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use flate2::read::MultiGzDecoder;
use reqwest::redirect::{Attempt, Policy};
use uuid::Uuid;

use super::http;
use crate::config::{BaseUrl, HostPattern};
use crate::plan::{Refusal, Source};
use crate::results::Reason;
use crate::text;

const BUNDLED: &[(&str, &str)] = &[
    (
        "local_acceptance",
        include_str!("suites/local_acceptance.json"),
    ),
    (
        "local_pathfinder",
        include_str!("suites/local_pathfinder.json"),
    ),
    (
        "local_performance",
        include_str!("suites/local_performance.json"),
    ),
];
const EXTENSIONS: [&str; 2] = [".json", ".json.gz"];
// With those of `suite`, these keep the worst file well within a runner pod's memory.
const MAX_SUITE_BYTES: usize = 32 << 20;
const MAX_ARCHIVE_MIB: usize = 64;
const MAX_ARCHIVE_FILES: usize = 100_000;
const MAX_REDIRECTS: usize = 10;
const DOWNLOAD_TIMEOUT: Duration = Duration::from_mins(5);

#[derive(Debug)]
enum Lookup {
    Found(String),
    /// The suites that are there instead.
    Missing(BTreeSet<String>),
    /// No folder, or nothing in it.
    Nothing,
}

pub async fn read(
    source: &Source,
    name: &str,
    config_map_dir: &Path,
    run_id: Uuid,
) -> Result<String, Refusal> {
    let lookup = match source {
        Source::Bundled => Ok(in_binary(name)),
        Source::ConfigMap(_) => in_folder(config_map_dir, name),
        Source::Folder(folder) => in_folder(folder, name),
        Source::Zip { url, hosts } => download(url, hosts.clone(), run_id)
            .await
            .and_then(|archive| in_archive(&archive, name)),
        Source::Downloaded { archive, .. } => in_archive(archive, name),
    };
    let message = match lookup.map_err(|error| unreadable(source, name, &error))? {
        Lookup::Found(text) => return Ok(text),
        Lookup::Missing(names) => format!(
            "There is no suite {name} in {source} (it has: {}).",
            text::list(names)
        ),
        Lookup::Nothing => {
            format!("There is no suite {name}: {source} does not exist or is empty.")
        }
    };
    let reason = Reason::SuiteNotFound;
    Err(Refusal { reason, message })
}

/// `source`, downloaded if it is a zip, so that it can be read again. `wanted` names the suites.
pub async fn keep(source: Source, wanted: &str) -> Result<Source, Refusal> {
    let Source::Zip { url, hosts } = &source else {
        return Ok(source);
    };
    let archive = download(url, hosts.clone(), Uuid::nil()).await;
    let archive = archive.map_err(|error| unreadable(&source, wanted, &error))?;
    Ok(Source::Downloaded {
        url: url.clone(),
        archive: archive.into(),
    })
}

pub fn unreadable(source: &Source, name: &str, error: &anyhow::Error) -> Refusal {
    let cause = text::line(&format!("{error:#}"), 600);
    Refusal {
        reason: Reason::SuiteUnreadable,
        message: format!("Cannot read suite {name} from {source}: {cause}."),
    }
}

fn in_binary(name: &str) -> Lookup {
    match BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
        Some((_, text)) => Lookup::Found((*text).to_owned()),
        None => Lookup::Missing(BUNDLED.iter().map(|(name, _)| (*name).into()).collect()),
    }
}

fn in_folder(folder: &Path, name: &str) -> anyhow::Result<Lookup> {
    for file in EXTENSIONS.map(|extension| format!("{name}{extension}")) {
        match File::open(folder.join(&file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            opened => return unpack(&file, opened?).map(Lookup::Found),
        }
    }
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Lookup::Nothing),
        entries => entries?.flatten(),
    };
    let files: Vec<String> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        // The kubelet's own entries, such as `..data`, are there even without a ConfigMap.
        .filter(|file| !file.starts_with('.'))
        .collect();
    if files.is_empty() {
        return Ok(Lookup::Nothing);
    }
    let names = files.iter().filter_map(|file| suite_name(file));
    Ok(Lookup::Missing(names.map(str::to_owned).collect()))
}

/// Suites are under `test_suites/`, at the archive's top or within one folder.
fn in_archive(archive: &[u8], name: &str) -> anyhow::Result<Lookup> {
    // Opening an archive indexes all of it, so the records of its directory are counted first.
    let files = archive
        .windows(4)
        .filter(|bytes| bytes == b"PK\x01\x02")
        .count();
    ensure!(
        files <= MAX_ARCHIVE_FILES,
        "the archive has more than {MAX_ARCHIVE_FILES} files"
    );
    let mut archive = zip::ZipArchive::new(Cursor::new(archive))?;
    let paths: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    let mut names = BTreeSet::new();
    for path in &paths {
        let within = |path| str::strip_prefix(path, "test_suites/");
        let file = within(path).or_else(|| within(path.split_once('/')?.1));
        match file.and_then(suite_name) {
            Some(found) if found == name => {
                return unpack(path, archive.by_name(path)?).map(Lookup::Found);
            }
            other => names.extend(other.map(str::to_owned)),
        }
    }
    Ok(Lookup::Missing(names))
}

pub fn suite_name(file: &str) -> Option<&str> {
    let name = EXTENSIONS.iter().find_map(|end| file.strip_suffix(end));
    name.filter(|name| !name.starts_with('.'))
}

pub fn unpack(file: &str, content: impl Read) -> anyhow::Result<String> {
    let content: Box<dyn Read> = if file.ends_with(".gz") {
        Box::new(MultiGzDecoder::new(content))
    } else {
        Box::new(content)
    };
    let mut bytes = Vec::new();
    let mut limited = content.take(MAX_SUITE_BYTES as u64 + 1);
    limited.read_to_end(&mut bytes).context(file.to_owned())?;
    ensure!(
        bytes.len() <= MAX_SUITE_BYTES,
        "it is larger than {} MiB",
        MAX_SUITE_BYTES >> 20
    );
    // Text that decodes to itself keeps its buffer.
    Ok(match text::decode(&bytes) {
        text if text.as_bytes() == bytes => String::from_utf8(bytes)?,
        text => text.into_owned(),
    })
}

async fn download(
    url: &BaseUrl,
    hosts: Option<Vec<HostPattern>>,
    run_id: Uuid,
) -> anyhow::Result<Vec<u8>> {
    let redirects = Policy::custom(move |attempt| redirect(attempt, hosts.as_deref()));
    let client = http::builder(run_id).redirect(redirects).build()?;
    let attempt = || async {
        let request = client.get(url.url().clone()).timeout(DOWNLOAD_TIMEOUT);
        http::body(http::send(request).await?, MAX_ARCHIVE_MIB).await
    };
    Ok(http::retry_read(3, attempt).await?)
}

fn redirect(attempt: Attempt, hosts: Option<&[HostPattern]>) -> reqwest::redirect::Action {
    let is_allowed = |url: BaseUrl| hosts.is_none_or(|all| all.iter().any(|one| one.matches(&url)));
    let problem = if attempt.previous().len() > MAX_REDIRECTS {
        format!("more than {MAX_REDIRECTS} redirects")
    } else if attempt.url().clone().try_into().is_ok_and(is_allowed) {
        return attempt.follow();
    } else {
        let host = attempt.url().host_str().unwrap_or_default();
        format!("it leads to {host}, which is not in suites.hosts in Assay's config")
    };
    attempt.error(problem)
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use std::io::Write;

    use super::*;

    #[test]
    fn a_mount_is_empty_until_it_has_more_than_the_kubelets_entries() {
        let folder = tempfile::tempdir().unwrap();
        let find = |name| in_folder(folder.path(), name).unwrap();
        fs::create_dir(folder.path().join("..data")).unwrap();
        assert_matches!(find("a"), Lookup::Nothing);
        let file = File::create(folder.path().join("a.json.gz")).unwrap();
        let mut packed = flate2::write::GzEncoder::new(file, Default::default());
        packed.write_all(b"\xef\xbb\xbf{}").unwrap();
        packed.finish().unwrap();
        assert_matches!(find("a"), Lookup::Found(text) if text == "{}");
        assert_matches!(find("b"), Lookup::Missing(names) if text::list(&names) == "a");
    }

    #[test]
    fn an_archive_that_would_fill_the_memory_is_refused() {
        let refusal = |archive: &[u8]| in_archive(archive, "a").err().unwrap().to_string();
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
        zip.start_file("test_suites/a.json", options).unwrap();
        zip.write_all(&vec![b' '; MAX_SUITE_BYTES + 1]).unwrap();
        assert!(refusal(&zip.finish().unwrap().into_inner()).contains("larger than 32 MiB"));
        assert!(refusal(&b"PK\x01\x02".repeat(MAX_ARCHIVE_FILES + 1)).contains("100000 files"));
    }

    #[tokio::test]
    async fn an_archive_is_followed_only_to_allowed_hosts() {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file("top/test_suites/old/a.json", options)
            .unwrap();
        let archive = zip.finish().unwrap().into_inner();
        let router = axum::Router::new()
            .route(
                "/moved",
                axum::routing::get(async || axum::response::Redirect::to("/here")),
            )
            .route("/here", axum::routing::get(async || archive));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/moved", listener.local_addr().unwrap());
        let url: BaseUrl = url.parse().unwrap();
        tokio::spawn(async { axum::serve(listener, router).await });

        let allowed = Some(vec![HostPattern::of(&url)]);
        let archive = download(&url, allowed, Uuid::nil()).await.unwrap();
        let find = |name| in_archive(&archive, name).unwrap();
        assert_matches!(find("old/a"), Lookup::Found(_));
        assert_matches!(find("a"), Lookup::Missing(names) if names.contains("old/a"));
        let refused = download(&url, Some(Vec::new()), Uuid::nil()).await;
        assert!(refused.unwrap_err().to_string().contains("suites.hosts"));
    }
}
