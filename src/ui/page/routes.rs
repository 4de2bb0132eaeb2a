//! What each address does.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::header;
use axum::routing::{get, post};
use serde::Deserialize;
use serde_json::{Value, json};

use super::responses::{ErrorResponse, Json, aside};
use super::{FormChoices, PageServer, history};
use crate::ui::report::html;

/// How long a request for news waits for some.
const PATIENCE: Duration = Duration::from_secs(20);

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const ASSETS: [(&str, &str, &str); 9] = [
    ("/", "text/html; charset=utf-8", include_str!("assets/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
    ("/report.css", STYLE, html::STYLE),
    ("/page.css", STYLE, include_str!("assets/page.css")),
    ("/app.mjs", SCRIPT, include_str!("assets/app.mjs")),
    ("/common.mjs", SCRIPT, include_str!("assets/common.mjs")),
    ("/form.mjs", SCRIPT, include_str!("assets/form.mjs")),
    ("/history.mjs", SCRIPT, include_str!("assets/history.mjs")),
    ("/live.mjs", SCRIPT, include_str!("assets/live.mjs")),
];

pub type SharedServer = State<Arc<PageServer>>;

pub fn all(server: PageServer) -> Router {
    let mut routes = Router::new()
        .route("/api/choices", get(choices))
        .route("/api/news", get(news))
        .route("/api/jobs", post(submit))
        .route("/api/jobs/{job}/answer", post(answer))
        .route("/api/jobs/{job}/cancel", post(cancel))
        .route("/api/runs", get(history::list))
        .route("/api/runs/{id}", get(history::show))
        .route("/api/runs/{id}/file", get(history::file))
        .route("/api/runs/{id}/report", get(history::report));
    for (path, kind, text) in ASSETS {
        routes = routes.route(path, get(([(header::CONTENT_TYPE, kind)], text)));
    }
    routes.with_state(Arc::new(server))
}

async fn choices(State(server): SharedServer) -> Result<Json<FormChoices>, ErrorResponse> {
    aside(move || (server.choices)().map(Json)).await
}

/// How much a page knows: the queue's last revision, and how many entries of the job that it shows.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PollQuery {
    revision: Option<u64>,
    job: u64,
    entries: usize,
}

async fn news(State(server): SharedServer, Query(known): Query<PollQuery>) -> Json<Value> {
    let mut revisions = server.queue.revisions();
    let changed = revisions.wait_for(|it| Some(*it) != known.revision);
    drop(tokio::time::timeout(PATIENCE, changed).await);
    Json(server.queue.news(known.job, known.entries))
}

async fn submit(State(server): SharedServer, body: Bytes) -> Result<Json<Value>, ErrorResponse> {
    let request = serde_json::from_slice(&body).context("that is no form for a run")?;
    Ok(Json(json!({"job": server.queue.submit(request)?})))
}

async fn answer(
    State(server): SharedServer,
    Path(job): Path<u64>,
    body: Bytes,
) -> Result<Json<()>, ErrorResponse> {
    let reply = serde_json::from_slice(&body).context("that is no answer")?;
    Ok(Json(server.queue.with_job(job, |job| job.answer(reply))??))
}

async fn cancel(
    State(server): SharedServer,
    Path(job): Path<u64>,
) -> Result<Json<()>, ErrorResponse> {
    Ok(Json(server.queue.with_job(job, |job| job.cancel())?))
}
