//! Who may reach the page, and what a browser may do with it. The page can run code.
//!
//! The token is the first step of every path. A cookie would also go to servers on other ports.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

const MAX_BODY_BYTES: usize = 256 << 10;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct RequestGuard {
    token: String,
    /// The names that a browser may know us by. Any other was pointed here by somebody's DNS.
    hosts: [String; 2],
}

impl RequestGuard {
    pub fn new(port: u16) -> Self {
        let hosts = ["127.0.0.1", "localhost"].map(|name| format!("{name}:{port}"));
        Self { token: format!("{:032x}", rand::random::<u128>()), hosts }
    }

    pub fn address(&self) -> String {
        format!("http://{}/{}/", self.hosts[0], self.token)
    }

    /// `routes` see only requests that have been admitted, and never the token.
    pub fn around(self, routes: Router) -> Router {
        Router::new()
            .fallback_service(routes.layer(DefaultBodyLimit::max(MAX_BODY_BYTES)))
            .layer(from_fn_with_state(Arc::new(self), stand_guard))
    }

    /// The request's address less the token, or why it is refused.
    fn admit(&self, request: &Request) -> Result<Uri, &'static str> {
        let given = |name| request.headers().get(name);
        let host = (self.hosts.iter())
            .find(|host| given(header::HOST).is_some_and(|it| it == *host))
            .ok_or("This page answers only as 127.0.0.1 or localhost, on its own port.")?;
        if given(header::ORIGIN).is_some_and(|origin| *origin != format!("http://{host}")) {
            return Err("This page takes no requests from other pages.");
        }
        let path = request.uri().path_and_query().and_then(|it| it.as_str().strip_prefix('/'));
        path.and_then(|path| path.split_once('/'))
            .filter(|(token, _)| token.as_bytes().ct_eq(self.token.as_bytes()).into())
            .and_then(|(_, rest)| format!("/{rest}").parse().ok())
            .ok_or("Open the whole address that `devcrew-local ui` printed. It is new each time.")
    }
}

async fn stand_guard(
    State(guard): State<Arc<RequestGuard>>,
    mut request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(uri) => {
            *request.uri_mut() = uri;
            next.run(request).await
        }
        Err(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
