//! The console's files, which are built in. They hold no data, so they need no token.

use axum::Router;
use axum::http::header;
use axum::response::Redirect;
use axum::routing::get;

use crate::server::Server;

/// Only this server's own files may run or be fetched, and no string may become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

const FILES: [(&str, &str, &str); 4] = [
    ("/console/", "text/html; charset=utf-8", include_str!("../../../console/index.html")),
    ("/console/console.css", "text/css", include_str!("../../../console/console.css")),
    ("/console/icon.svg", "image/svg+xml", include_str!("../../../console/icon.svg")),
    ("/console/console.js", "text/javascript", include_str!("../../../console/bundle/console.js")),
];

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let routes = Router::new().route("/console", get(async || Redirect::temporary("/console/")));
    FILES.into_iter().fold(routes, |routes, (path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        routes.route(path, get(async move || (headers, text)))
    })
}

impl Server {
    /// The console's address, with the owner's token in it. Whoever has it owns the server.
    pub fn console_address(&self) -> String {
        // A browser does not send the fragment, so no proxy's log gets the token.
        format!("{}/console/#token={}", self.addresses().http, self.owner_token())
    }
}
