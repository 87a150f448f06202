//! From a URL to a database whose schema is up to date.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use backon::{ConstantBuilder, Retryable};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, Connection};
use url::Url;

use super::Store;
use crate::text;

/// `FULL` syncs the log before a commit returns. Sorting in memory needs no writable /tmp. Every
/// run rewrites the same index pages, which a long log copies to the main file only once.
const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA temp_store = MEMORY; PRAGMA cache_size = -1000; \
    PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 67108864";
/// The driver would log any other with its value, and go on without it: a misspelled `sslmode`
/// would leave the server unverified.
const POSTGRES_OPTIONS: [&str; 11] = [
    "application_name",
    "dbname",
    "host",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];
const UNVERIFIED: &str = "the server is not verified (name its CA with ?sslrootcert=FILE, \
    or trust the network with ?sslmode=prefer)";
/// With SQLite each is a thread, for which the allocator keeps a few megabytes.
const READERS: u32 = 2;

impl Store {
    /// Opens `sqlite://PATH`, which is created if it is missing, or `postgres://...`.
    pub async fn open(url: &str) -> anyhow::Result<Self> {
        sqlx::any::install_default_drivers();
        // The URL stays out of messages, since it may hold a password.
        match url.trim().split_once("://") {
            Some(("sqlite", path)) if !path.is_empty() && !path.contains('?') => sqlite(path)
                .await
                .with_context(|| format!("cannot open the database {path}")),
            // SQLAlchemy's URLs name a Python driver after the plus.
            Some((scheme, rest))
                if matches!(scheme.split('+').next(), Some("postgres" | "postgresql")) =>
            {
                let opened = postgres(rest).await;
                opened.context("cannot open the PostgreSQL database")
            }
            _ => bail!(
                "the database URL must be sqlite://PATH, with no options after the path, \
                 or postgres://USER:PASSWORD@HOST/DATABASE"
            ),
        }
    }

    async fn connect(url: &str, options: AnyPoolOptions) -> anyhow::Result<Self> {
        let writer = options.clone().max_connections(1).connect(url).await?;
        let migrations = sqlx::migrate!("src/radiator/store/migrations");
        migrations.run(&writer).await?;
        let readers = options.max_connections(READERS).connect(url).await?;
        Ok(Self { writer, readers })
    }
}

async fn sqlite(path: &str) -> anyhow::Result<Store> {
    let path = std::path::absolute(path)?;
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    let file = Url::from_file_path(&path).map_err(|()| anyhow!("not a file's path"))?;
    let options = AnyPoolOptions::new()
        .test_before_acquire(false)
        .after_connect(|connection, _| {
            let settings = sqlx::query(SQLITE_SETTINGS);
            Box::pin(async move { settings.execute(connection).await.map(drop) })
        });
    Store::connect(&format!("sqlite://{}?mode=rwc", file.path()), options).await
}

async fn postgres(after_scheme: &str) -> anyhow::Result<Store> {
    let url = postgres_url(after_scheme)?;
    // A database that was installed with the radiator takes a while to start.
    let is_starting = |error: &sqlx::Error| match error {
        sqlx::Error::Io(error) => error.kind() != std::io::ErrorKind::InvalidData,
        sqlx::Error::Database(error) => error.code().as_deref() == Some("57P03"),
        _ => false,
    };
    let patience = ConstantBuilder::new().with_delay(Duration::from_secs(2));
    let first = (|| AnyConnection::connect(url.as_str()))
        .retry(patience.with_max_times(30))
        .when(is_starting)
        .notify(|error, _| tracing::warn!("Waiting for PostgreSQL: {error}"));
    let first = first.await.map_err(|error| {
        let is_of_tls = match &error {
            sqlx::Error::Io(error) => error.kind() == std::io::ErrorKind::InvalidData,
            other => matches!(other, sqlx::Error::Tls(_)),
        };
        match is_of_tls {
            true => anyhow!(error).context(UNVERIFIED),
            false => anyhow!(error),
        }
    });
    first?.close().await?;
    // A page makes dozens of queries, and a check before each would add a round trip to it.
    let options = AnyPoolOptions::new()
        .test_before_acquire(false)
        .before_acquire(|connection, usage| {
            Box::pin(async move {
                if usage.idle_for > Duration::from_millis(100) {
                    connection.ping().await?;
                }
                Ok(true)
            })
        });
    Store::connect(url.as_str(), options).await
}

fn postgres_url(after_scheme: &str) -> anyhow::Result<Url> {
    let url = Url::parse(&format!("postgres://{after_scheme}"));
    let mut url = url.context("its URL is not valid (percent-encode the password)")?;
    let options = Vec::from_iter(url.query_pairs().map(|(name, _)| name.into_owned()));
    ensure!(
        (options.iter()).all(|name| POSTGRES_OPTIONS.contains(&name.as_str())),
        "its URL has an option other than {}",
        text::list(POSTGRES_OPTIONS)
    );
    let has = |wanted: &str| options.iter().any(|name| name == wanted);
    // The driver's default mode ignores the certificate, and does without TLS if it is told to.
    if !has("sslmode") && (has("sslrootcert") || !is_near(&url)) {
        url.query_pairs_mut().append_pair("sslmode", "verify-full");
    }
    Ok(url)
}

/// On this machine, or named as only a container network or a cluster names it.
fn is_near(url: &Url) -> bool {
    let option = url.query_pairs().filter(|(name, _)| name == "host").last();
    let host = option.map_or(url.host_str().unwrap_or_default().into(), |(_, host)| host);
    match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => address.is_loopback(),
        Err(_) => {
            let is_socket = host.starts_with('/') || host.to_lowercase().starts_with("%2f");
            let is_service = host.ends_with(".svc") || host.ends_with(".cluster.local");
            is_socket || is_service || !host.contains('.')
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_never_asks_for_less_verification_than_it_seems_to() {
        let url = postgres_url("db.test/radiator?sslrootcert=ca.pem").unwrap();
        assert_eq!(url.query(), Some("sslrootcert=ca.pem&sslmode=verify-full"));
        let refusal = postgres_url("me:secret@db.test/radiator?sslmod=require").unwrap_err();
        assert!(!refusal.to_string().contains("secret"));
    }

    #[test]
    fn a_server_that_may_be_far_away_is_verified_unless_the_url_says_otherwise() {
        for (address, is_verified) in [
            ("db.test/radiator", true),
            ("192.0.2.1/radiator", true),
            ("[2001:db8::1]/radiator", true),
            ("localhost/radiator?host=db.test", true),
            ("db.test/radiator?sslmode=prefer", false),
            ("127.0.0.1/radiator", false),
            ("postgres/radiator", false),
            ("postgres.assay.svc/radiator", false),
            ("localhost/radiator?host=/run/postgres.d", false),
        ] {
            let url = postgres_url(address).unwrap();
            assert_eq!(url.as_str().contains("verify-full"), is_verified, "{url}");
        }
    }
}
