//! Reading a request's token and body, and refusing it in JSON.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use ring::digest;
use serde_json::json;

use crate::fleet::limits::EXCHANGE_TIME_MAX;

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub StatusCode, pub String);

impl Refused {
    pub fn invalid(why: String) -> Self {
        Self(StatusCode::BAD_REQUEST, why)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, Json(json!({ "error": self.1 }))).into_response()
    }
}

pub fn token(headers: &HeaderMap) -> Result<&str, Refused> {
    let parts = headers.get(header::AUTHORIZATION).and_then(|v| v.to_str().ok()?.split_once(' '));
    match parts {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Refused(StatusCode::UNAUTHORIZED, "send `Authorization: Bearer TOKEN`".into())),
    }
}

/// What the world keeps of a host's token.
pub fn token_sha256(token: &str) -> String {
    hex::encode(digest::digest(&digest::SHA256, token.as_bytes()))
}

pub async fn read_body(body: Body, bytes_max: usize) -> Result<Bytes, Refused> {
    match tokio::time::timeout(EXCHANGE_TIME_MAX, axum::body::to_bytes(body, bytes_max)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(why)) => {
            Err(format!("cannot read the body, which may take {bytes_max} bytes: {why}"))
        }
        Err(_) => Err("the body came too slowly".into()),
    }
    .map_err(Refused::invalid)
}
