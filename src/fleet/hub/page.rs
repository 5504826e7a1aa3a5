//! The page's files, which are built in. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// Hosts write much of what the page shows, so no string may become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! console {
    ($path:literal) => {
        include_str!(concat!("../../../console/", $path))
    };
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |kind: &'static str, text: &'static str| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        get(async move || (headers, text))
    };
    Router::new()
        .route("/", file("text/html; charset=utf-8", console!("fleet/index.html")))
        .route("/console.css", file("text/css", console!("console.css")))
        .route("/fleet.css", file("text/css", console!("fleet/fleet.css")))
        .route("/icon.svg", file("image/svg+xml", console!("icon.svg")))
        .route("/fleet.js", file("text/javascript", console!("bundle/fleet.js")))
}
