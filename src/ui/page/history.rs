//! Past runs for the page: their list, their reports and their files.

use anyhow::Result;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use devcrew_common::text::{local_time, printable_line};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::PageServer;
use super::job::title;
use super::responses::{ErrorResponse, Json, aside, download};
use super::routes::SharedServer;
use crate::crew::StoredRun;
use crate::event::Host;
use crate::ui::report::html;

#[derive(Serialize)]
pub struct RunRow {
    id: String,
    started: String,
    status: String,
    crew: String,
    title: String,
}

pub async fn list(State(server): SharedServer) -> Result<Json<Vec<RunRow>>, ErrorResponse> {
    let row = |run: &StoredRun| {
        Ok(RunRow {
            id: printable_line(&run.id),
            started: local_time(run.started),
            status: run.status.to_string(),
            crew: printable_line(run.spec.crew_name()),
            title: title(&run.masker.mask(&run.spec.requirement), run.spec.crew_name()),
        })
    };
    aside(move || StoredRun::all(&server.runs, &Host::silent()).iter().map(row).collect())
        .await
        .map(Json)
}

/// In JSON, so that no address gives a report as a page.
pub async fn show(
    State(server): SharedServer,
    Path(id): Path<String>,
) -> Result<Json<Value>, ErrorResponse> {
    aside(move || Ok(Json(json!({"html": html::fragment(&find(&server, &id)?.report()?)?})))).await
}

pub async fn report(
    State(server): SharedServer,
    Path(id): Path<String>,
) -> Result<Response, ErrorResponse> {
    aside(move || {
        let report = find(&server, &id)?.report()?;
        Ok(download(&format!("run-{}.html", report.id), html::document(&report)?.into()))
    })
    .await
}

#[derive(Deserialize)]
pub struct FileQuery {
    path: String,
}

pub async fn file(
    State(server): SharedServer,
    Path(id): Path<String>,
    Query(FileQuery { path }): Query<FileQuery>,
) -> Result<Response, ErrorResponse> {
    aside(move || {
        let name = path.rsplit('/').next().unwrap_or_default();
        Ok(download(name, find(&server, &id)?.file(&path)?))
    })
    .await
}

fn find(server: &PageServer, id: &str) -> Result<StoredRun> {
    StoredRun::with_id(&server.runs, id)
}
