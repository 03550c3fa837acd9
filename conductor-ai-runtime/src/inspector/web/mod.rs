//! Serves the page, on loopback, to whoever has its link.

mod api;
mod guard;

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use self::api::Backend;
use self::guard::Guard;
use crate::{AgentClient, Error, ErrorKind, Result, random_id};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 10] = [
    ("", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("page.css", "text/css; charset=utf-8", include_str!("page/page.css")),
    ("api.js", SCRIPT, include_str!("page/api.js")),
    ("dom.js", SCRIPT, include_str!("page/dom.js")),
    ("list.js", SCRIPT, include_str!("page/list.js")),
    ("main.js", SCRIPT, include_str!("page/main.js")),
    ("pane.js", SCRIPT, include_str!("page/pane.js")),
    ("run.js", SCRIPT, include_str!("page/run.js")),
    ("timeline.js", SCRIPT, include_str!("page/timeline.js")),
    ("waits.js", SCRIPT, include_str!("page/waits.js")),
];

pub(super) struct Site {
    listener: TcpListener,
    guard: Guard,
    backend: Backend,
}

impl Site {
    pub async fn bind(
        client: AgentClient,
        domain: Option<String>,
        port: u16,
        is_read_only: bool,
    ) -> Result<Self> {
        let unusable =
            |error| Error::invalid(format!("the port {port} cannot be used: {error}; choose another --port"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unusable)?;
        let guard =
            Guard { port: listener.local_addr().map_err(unusable)?.port(), token: random_id(), is_read_only };
        Ok(Self { listener, guard, backend: Backend::new(client, domain, is_read_only) })
    }

    /// The token is the first part of every path. A cookie would go to all other ports of this host too.
    pub fn link(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.guard.port, self.guard.token)
    }

    pub async fn serve(self) -> Result<()> {
        let base = format!("/{}/", self.guard.token);
        let mut routes = Router::new().nest(&format!("{base}api"), api::routes(self.backend));
        for (name, media_type, text) in FILES {
            routes = routes
                .route(&format!("{base}{name}"), get(async move || ([(CONTENT_TYPE, media_type)], text)));
        }
        // A link may lose its last character on its way to the browser.
        let redirect = axum::response::Redirect::temporary(&base);
        routes = routes.route(base.trim_end_matches('/'), get(async move || redirect));
        let routes = routes.layer(from_fn_with_state(Arc::new(self.guard), guard::admit));
        let served = axum::serve(self.listener.tap_io(|stream| drop(stream.set_nodelay(true))), routes).await;
        served.map_err(|error| {
            Error::new(ErrorKind::Unreachable, format!("the page cannot be served: {error}"))
        })
    }
}
