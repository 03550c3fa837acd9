//! Keeps out other users of the machine, and other pages in the browser.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

/// The page loads nothing from elsewhere, and the browser lets no text become markup in it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a browser may give its own requests the origin `null`.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) struct Guard {
    pub port: u16,
    pub token: String,
    pub is_read_only: bool,
}

pub(super) async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(&request) {
        Some(reason) => (StatusCode::FORBIDDEN, reason).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Guard {
    fn refusal(&self, request: &Request) -> Option<&'static str> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let (host, token) =
            (header(header::HOST).unwrap_or_default(), request.uri().path().split('/').nth(1));
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        // Another name may be made to lead here, and its pages would count as our own.
        if !["127.0.0.1", "localhost"].contains(&name) || port.parse() != Ok(self.port) {
            Some("This page answers only to 127.0.0.1 and localhost, at the port in its link.")
        } else if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
            Some("This page takes no request from another page.")
        // The time that it takes to compare two hashes tells nothing of the token.
        } else if Sha256::digest(token.unwrap_or_default()) != Sha256::digest(&self.token) {
            Some("Open the link that `conductor-ai ui` has printed. It has a new one each time it starts.")
        } else if self.is_read_only && request.method() != Method::GET {
            Some("This page is read-only.")
        } else {
            None
        }
    }
}
