//! The forms that the server's replies take.

use anyhow::Result;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use devcrew_common::text::{printable, printable_line};
use serde::Serialize;

use crate::ui::report::html;

pub struct Json<T>(pub T);

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        let json = serde_json::to_string(&self.0).expect("replies have string keys only");
        ([(header::CONTENT_TYPE, "application/json")], json).into_response()
    }
}

/// An error, which the page shows as plain text.
pub struct ErrorResponse(anyhow::Error);

impl<E: Into<anyhow::Error>> From<E> for ErrorResponse {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ErrorResponse {
    fn into_response(self) -> Response {
        (StatusCode::BAD_REQUEST, printable(&format!("{:#}", self.0)).into_owned()).into_response()
    }
}

/// Runs `work`, which reads files, where it holds up no other request.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T, ErrorResponse> {
    Ok(tokio::task::spawn_blocking(work).await??)
}

/// Whatever the file is, a browser only saves it.
pub fn download(name: &str, bytes: Vec<u8>) -> Response {
    let name = html::in_url(&printable_line(name));
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
    ];
    (headers, bytes).into_response()
}
