//! Reading a request's token, URL and body, and turning a refusal into a response.

use std::marker::PhantomData;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::FromRequestParts;
use axum::extract::rejection::BytesRejection;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::visit::Visit;
use crate::limits::HTTP_JSON_OBJECTS_MAX;
use crate::server::access::Needed;
use crate::server::lifecycle::Shared;
use crate::server::{Caller, Pass, Refusal};

pub(super) fn refuse(status: StatusCode, why: &str) -> Response {
    (status, Json(json!({ "error": why }))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Self::Forbidden(_) => StatusCode::FORBIDDEN,
            Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::Failed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Overloaded | Self::Limited { .. } => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        let mut response = refuse(status, &self.to_string());
        response.extensions_mut().insert(self.ground());
        response.headers_mut().extend(match self {
            Self::Limited { retry_after, .. } => {
                Some((header::RETRY_AFTER, (retry_after.as_secs_f64().ceil() as u64).into()))
            }
            Self::Overloaded => Some((header::RETRY_AFTER, 1.into())),
            Self::Unauthenticated(_) => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            _ => None,
        });
        response
    }
}

/// A caller who has the permission `P`, such as `to::Publish`. It is checked before any body is read.
pub(super) struct Allowed<P> {
    pub caller: Caller,
    pub pass: Pass,
    permission: PhantomData<P>,
}

impl<P: Needed> FromRequestParts<Arc<Shared>> for Allowed<P> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Refusal> {
        let token = bearer(&parts.headers).ok_or(Refusal::Unauthenticated(
            "send `Authorization: Bearer TOKEN`; POST /v1/identity gives a guest's token",
        ))?;
        let visit: &Arc<Visit> = parts.extensions.get().expect("the listener adds it");
        let pass = match visit.pass.get() {
            Some(pass) => pass.clone(),
            None => shared.gate.sign_in(token, visit.address).await?,
        };
        let caller = visit.pass.get_or_init(|| pass.clone()).caller();
        caller.role.require(P::PERMISSION)?;
        Ok(Self { caller, pass, permission: PhantomData })
    }
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The names in the URL's path, refused in JSON if they do not parse.
pub(super) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|why| Refusal::Invalid(why.body_text()))
    }
}

/// The URL's parameters, likewise.
pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|why| Refusal::Invalid(why.body_text()))
    }
}

pub(super) fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

pub(super) fn read_body(
    body: Result<Bytes, BytesRejection>,
    bytes_max: usize,
) -> Result<Bytes, Refusal> {
    body.map_err(|why| {
        Refusal::Invalid(format!("cannot read the body, which may take {bytes_max} bytes: {why}"))
    })
}

/// JSON as a tree, if that is of a size to hold. `fault` starts the refusal of text that is not JSON.
pub(super) fn parse_json(text: &[u8], fault: &str) -> Result<serde_json::Value, Refusal> {
    // Braces inside strings count too, which only a body of nothing else would notice.
    if text.iter().filter(|&&byte| byte == b'{').count() > HTTP_JSON_OBJECTS_MAX {
        return Err(Refusal::Invalid(format!(
            "the JSON has over {HTTP_JSON_OBJECTS_MAX} objects; give structs as arrays"
        )));
    }
    serde_json::from_slice(text).map_err(|why| Refusal::Invalid(format!("{fault}: {why}")))
}
