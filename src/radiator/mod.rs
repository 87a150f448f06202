//! The dashboard: a store of runs, a JSON API to fill and read it, and pages for people.

mod api;
pub mod backup;
mod boards;
mod charts;
mod credentials;
pub mod demo;
mod library;
mod pages;
mod problem;
mod review;
mod session;
mod sides;
mod store;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::results::Run;
pub use credentials::Credentials;
pub use library::{Library, LibrarySettings};
use problem::Problem;
pub use store::Store;

/// How long requests in progress get to finish after a stop.
const GRACE: Duration = Duration::from_secs(10);

/// What the administrator chooses.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Whether a login needs HTTPS or localhost.
    pub secure_cookies: bool,
    /// Whether anyone may read, without a login or the token.
    pub open_reads: bool,
    /// The run grid greys these out.
    pub excluded_envs: Vec<String>,
    /// Set if the test library is on.
    pub library: Option<Library>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            secure_cookies: true,
            open_reads: false,
            excluded_envs: vec!["dev".to_owned()],
            library: None,
        }
    }
}

#[derive(Clone)]
struct App {
    store: Store,
    credentials: Arc<Credentials>,
    settings: Arc<Settings>,
    throttle: Arc<pages::Throttle>,
}

impl App {
    fn may_read(&self, headers: &HeaderMap) -> anyhow::Result<bool> {
        Ok(self.settings.open_reads || session::may_read(&self.credentials.current()?, headers))
    }

    async fn run(&self, id: Uuid) -> Result<Run, Problem> {
        let run = self.store.run(id).await?;
        run.ok_or_else(|| Problem::no_run(id))
    }
}

/// The whole radiator, for [`serve`].
pub fn router(store: Store, credentials: Credentials, settings: Settings) -> Router {
    let app = App {
        store,
        credentials: Arc::new(credentials),
        settings: Arc::new(settings),
        throttle: Arc::default(),
    };
    api::routes(&app)
        .merge(pages::routes(&app))
        .merge(library::routes())
        .layer(axum::middleware::map_response(protect))
        .with_state(app)
}

/// Answers until `stop` is cancelled.
pub async fn serve(
    listener: TcpListener,
    router: Router,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let service = router.into_make_service_with_connect_info::<SocketAddr>();
    let server =
        axum::serve(listener, service).with_graceful_shutdown(stop.clone().cancelled_owned());
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        served = server => served,
        () = overdue => Ok(()),
    }
}

/// Results hold other people's text. Should any get past the escaping, it can run and load nothing.
async fn protect(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
        form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        let headers = response.headers_mut();
        headers
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
