//! Tools that need no Rust body.

mod headers;
mod http;

pub use self::headers::Headers;
pub(crate) use self::http::check_url;
pub use self::http::{Http, HttpSpec};
